"""Times whole runs of dslcheck and of ruff on the same libraries, turn by turn.

Usage: scripts/bench [MANIFEST...]
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/real"))
from harness import BINARY, ROOT, unpack

SECONDS_PER_LIBRARY = 5
LEAST_RUNS = 3


def seconds(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL)
    assert done.returncode in (0, 1), command
    return time.perf_counter() - start


def row(manifest: Path) -> str:
    ruff = [shutil.which("ruff") or "ruff", "check", "--isolated", "--no-cache", "--select", "F"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = unpack(json.loads(manifest.read_text()), Path(scratch))
        lines = sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))
        runs: list[tuple[float, float]] = []
        while len(runs) < LEAST_RUNS or sum(map(sum, runs)) < SECONDS_PER_LIBRARY:
            runs.append((seconds([str(BINARY)], folder), seconds(ruff, folder)))
    ours, theirs = (statistics.median(times) * 1000 for times in zip(*runs, strict=True))
    return f"| {manifest.stem} | {lines:,} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |"


if __name__ == "__main__":
    print("| Library | Lines | dslcheck, ms | ruff, ms | Ratio |\n|---|--:|--:|--:|--:|")
    everything = sorted((ROOT / "corpus/libraries").rglob("*.json"))
    for path in map(Path, sys.argv[1:] or everything):
        print(row(path), flush=True)

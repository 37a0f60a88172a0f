"""Measures the check beside ruff and ty, and beside itself on less work.

Usage: scripts/bench
"""

import json
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from editing import Editor
from measuring import Command, Cost, elsewhere, measure, print_heading, print_row, side_by_side

# isort: split
from harness import BINARY, ROOT, Releases, unpack

RUFF: Command = ["ruff", "check", "--isolated", "--no-cache", "--select", "F"]
ARCHITECTURES = "--arch=sm_90a,sm_100a"
SAMPLE = "flash-attn-4-4.0.0b4"
LONG_FILE = "flash_attn/cute/flash_fwd_sm100.py"
LARGE = "sglang-1.0.1"
LARGE_KERNEL = "sglang/kernels/ops/attention/flash_attn/cute/flash_fwd_sm100.py"
DSL, QUACK = "4.4.2", "0.3.0"
TWO_PACKAGES = ["--range=nvidia-cutlass-dsl>=4.4.1", "--range=quack-kernels>=0.2.10"]
FOUR_PACKAGES = [*TWO_PACKAGES, "--range=flash-attn-4", "--range=apache-tvm-ffi"]


def costs(*runs: tuple[Command, Path]) -> list[Cost]:
    return side_by_side(*(partial(measure, command, folder=folder) for command, folder in runs))


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f}"


def print_pair(title: str, *runs: tuple[Command, Path]) -> None:
    first, second = costs(*runs)
    times = [milliseconds(first.wall_seconds), milliseconds(second.wall_seconds)]
    sizes = [f"{first.peak_megabytes:,.0f}", f"{second.peak_megabytes:,.0f}"]
    print_row(title, *times, f"{second.wall_seconds / first.wall_seconds:.2f}", *sizes)


def print_pair_heading(subject: str, first: str, second: str) -> None:
    times, sizes = ([f"{name}, {unit}" for name in (first, second)] for unit in ("ms", "MB"))
    print_heading(subject, *times, "Ratio", *sizes)


def ty_seeing_the_dsl(folder: Path) -> Command:
    [site] = Releases().sites(f"{DSL}/cu12")
    listed = (line for path in site.glob("*.pth") for line in path.read_text().splitlines())
    paths = [site, *(site / line for line in listed if (site / line).is_dir())]
    command: Command = ["ty", "check", *(f"--extra-search-path={path}" for path in paths)]
    seen = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert seen and "module `cutlass.cute`" not in seen, "ty does not find the DSL"
    return command


def copies(sample: Path, count: int, folder: Path) -> Path:
    for number in range(count):
        shutil.copytree(sample / "flash_attn", folder / f"copy{number}/flash_attn")
    shutil.copy(sample / "requirements.txt", folder)
    return folder


def one_file(sample: Path, text: str, count: int, folder: Path) -> Path:
    folder.mkdir()
    with (folder / "kernel.py").open("w") as file:
        file.writelines([text] * count)
    shutil.copy(sample / "requirements.txt", folder)
    return folder


def main(scratch: Path) -> None:
    check: Command = [BINARY]
    print_pair_heading("Library", "ruff", "dslcheck")
    for manifest in sorted((ROOT / "corpus/libraries").rglob("*.json"), key=lambda path: path.stem):
        folder = elsewhere(unpack, json.loads(manifest.read_text()), scratch / manifest.stem)
        lines = sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))
        print_pair(f"{manifest.stem}, {lines:,} lines", (RUFF, folder), (check, folder))

    large = scratch / LARGE
    print_pair_heading(f"On {LARGE}", "First", "Second")
    print_pair("ruff on the tree, then one file", (RUFF, large), ([*check, LARGE_KERNEL], large))
    print_pair("The check, then `--arch`", (check, large), ([*check, ARCHITECTURES], large))

    print_pair_heading("Two packages in range, then four", "Two", "Four")
    for name in (LARGE, SAMPLE):
        runs = [([*check, *ranges], scratch / name) for ranges in (TWO_PACKAGES, FOUR_PACKAGES)]
        print_pair(name, *runs)

    editor = Editor(BINARY, large, LARGE_KERNEL)
    ruff, edit = side_by_side(partial(measure, RUFF, folder=large), editor.edit)
    editor.close()
    print_heading("In the editor", "ruff on the tree, ms", "An edit, ms", "Ratio")
    times = [milliseconds(cost.wall_seconds) for cost in (ruff, edit)]
    print_row(LARGE, *times, f"{edit.wall_seconds / ruff.wall_seconds:.3f}")

    sample = scratch / SAMPLE
    pins = [f"--range=nvidia-cutlass-dsl=={DSL}", f"--range=quack-kernels=={QUACK}"]
    text = (sample / LONG_FILE).read_text()
    print_pair_heading(f"On {SAMPLE}", "First", "Second")
    print_pair("dslcheck, then ty", (check, sample), (ty_seeing_the_dsl(sample), sample))
    print_pair("The check, then `compat`", (check, sample), ([*check, "compat"], sample))
    pinned: Command = [*check, *pins, "--flavor=cu12"]
    print_pair("One environment, then all", (pinned, sample), (check, sample))
    many = {count: copies(sample, count, scratch / f"many{count}") for count in (1, 10, 100)}
    long = {count: one_file(sample, text, count, scratch / f"long{count}") for count in many}
    for title, folders in (("copies of the files", many), ("copies in one file", long)):
        for count in (1, 10):
            runs = (check, folders[count]), (check, folders[10 * count])
            print_pair(f"{count}, then {10 * count} {title}", *runs)

    small = ROOT / "corpus/example"
    idle, busy = costs(([*check, "--version"], small), (check, small))
    print_heading("Project", "`--version`, ms of CPU", "The check, ms of CPU")
    print_row("`corpus/example`", *(f"{cost.cpu_seconds * 1000:.1f}" for cost in (idle, busy)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

"""Range resolution against uv's, on the real releases."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import timeline
from harness import QUACK_NEEDS, ROOT, check, dslcheck

DSL, QUACK = "nvidia-cutlass-dsl", "quack-kernels"
RELEASES = {
    package: list(
        dict.fromkeys(
            build.split("/")[0] for build in timeline.builds(ROOT / f"signatures/{package}.txt")
        )
    )
    for package in (DSL, QUACK)
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "kernel.py").write_text("import cutlass\n")
    # They have no say in the choice, and the most metadata to fetch.
    (tmp_path / "excluded").write_text("\n".join([*QUACK_NEEDS, "cuda-python", "numpy"]))
    return tmp_path


def resolve(lines, folder, *options):
    """The releases of the DSL and quack that uv would install, or None if there are none."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "-q", "--only-binary=:all:"]
    command += ["--python-version=3.12", "--python-platform=x86_64-manylinux_2_28"]
    command += ["--no-header", "--no-annotate", "--excludes", folder / "excluded", *options]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    if done.returncode != 0:
        assert "No solution found" in done.stderr, done.stderr
        return None
    chosen = dict(line.split("==") for line in done.stdout.split())
    return chosen[DSL], chosen.get(QUACK)


def pairs(folder, *options):
    _, names = check(*options, cwd=folder)
    return {(name.split("/")[0], name.split("/")[2]) for name in names}


@pytest.mark.parametrize("sample", [6, pytest.param(None, marks=pytest.mark.full)])
def test_a_pair_is_in_range_exactly_if_uv_can_install_it(folder, sample):
    ours = pairs(folder, "--range", DSL, "--range", QUACK, "--pre")
    every = [(dsl, quack) for dsl in RELEASES[DSL] for quack in RELEASES[QUACK]]
    if sample:
        sides = [[pair for pair in every if (pair in ours) == side] for side in (True, False)]
        every = [pair for side in sides for pair in random.Random(1).sample(side, sample)]

    def installs(pair):
        lines = [f"{DSL}=={pair[0]}", f"{QUACK}=={pair[1]}"]
        return resolve(lines, folder, "--prerelease=allow") == pair

    with ThreadPoolExecutor(4) as pool:
        theirs = {pair for pair, ok in zip(every, pool.map(installs, every), strict=True) if ok}
    print(f"uv installs {len(theirs)} of {len(every)} pairs")
    assert theirs and theirs == ours & set(every)


def requirement(rng, package):
    """Bounded above, so that a release newer than the snapshots changes nothing."""
    finals = [version for version in RELEASES[package] if "dev" not in version]
    low, high = sorted(rng.choices(range(1, len(finals)), k=2))
    old, new = finals[low], finals[high]
    minor = ".".join(old.split(".")[:2])
    more = rng.choice(["", f",>={old}", f",>{old}", f",!={new}", f",~={old}", f",=={minor}.*"])
    return f"{package}{rng.choice(['<', '<='])}{new}{more}"


def fresh_install(lines, folder):
    (folder / "requirements.txt").write_text("\n".join(lines))
    done = dslcheck("matrix", "--format", "json", cwd=folder)
    if done.returncode != 0:
        assert "no environment" in done.stderr or "no snapshot" in done.stderr, done.stderr
        return None
    report = json.loads(done.stdout)
    [row] = [row for row in report["matrix"] if "fresh" in " ".join(row["reasons"])]
    fresh = report["environments"][row["environment"]]
    return fresh[DSL], fresh.get(QUACK)


@pytest.mark.parametrize("count", [8, pytest.param(200, marks=pytest.mark.full)])
def test_a_fresh_install_gets_what_uv_gives(folder, count):
    rng = random.Random(1)
    kinds = [[QUACK, DSL], [DSL, QUACK], [DSL, QUACK], [DSL]]
    ranges = [[requirement(rng, package) for package in rng.choice(kinds)] for _ in range(count)]
    with ThreadPoolExecutor(4) as pool:
        theirs = list(pool.map(lambda lines: resolve(lines, folder), ranges))
    ours = [fresh_install(lines, folder) for lines in ranges]
    # By design, a pre-release that quack admits but does not pin is in range only when asked for.
    every = ["--range", DSL, "--range", QUACK]
    unasked = pairs(folder, *every, "--pre") - pairs(folder, *every)
    rows = [row for row in zip(ranges, ours, theirs, strict=True) if row[2] not in unasked]
    wrong = [row for row in rows if row[1] != row[2]]
    assert not wrong, "\n".join(map(str, wrong))
    assert len(rows) > 0.85 * count
    assert len(set(theirs)) > 3


def test_uv_settles_quack_first_after_five_conflicts(folder):
    lines = [f"{DSL}>=4.4.1,<=4.9.0", f"{QUACK}>=0.2.10,<0.6.5"]
    assert fresh_install(lines, folder) == resolve(lines, folder) == ("4.6.2", "0.6.4")


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        (f'override-dependencies = ["{DSL}==4.7.0"]', ("4.7.0", "0.5.0")),
        (f'override-dependencies = ["{DSL}==4.5.0"]', ("4.5.0", "0.5.0")),
        (f'constraint-dependencies = ["{DSL}<4.5.3"]', ("4.5.2", "0.5.0")),
    ],
)
def test_a_project_gets_what_uv_locks(folder, setting, expected):
    excluded = (folder / "excluded").read_text().split()
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "app"\nversion = "1"\nrequires-python = "==3.12.*"\n'
        f'dependencies = ["{QUACK}==0.5.0"]\n'
        f"[tool.uv]\nexclude-dependencies = {json.dumps(excluded)}\n{setting}\n"
    )
    uv = [sys.executable, "-m", "uv"]
    export = ["export", "-q", "--python", sys.executable, "--output-file", "pylock.toml"]
    subprocess.run([*uv, *export], cwd=folder, check=True, capture_output=True)
    for options in ([], ["--range", "uv.lock"], ["--range", "pylock.toml"]):
        assert pairs(folder, *options) == {expected}

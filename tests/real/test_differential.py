"""Generated programs: the static verdict against what real releases do."""

import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from generator import Generator
from harness import ROOT, check

QUICK = ["4.3.5/cu12", "4.5.2/cu13", "4.9.0/cu12"]
FULL = [
    *QUICK,
    "4.1.0/cu12",
    "4.4.2/cu12",
    "4.4.2/cu13",
    "4.5.2/cu12",
    "4.6.2/cu12",
    "4.7.1/cu13",
    "4.8.1/cu12",
]
# How many of the breaks may stay unknown: under a probe that could not be evaluated, or on a
# class with a `__getattr__`.
DOUBTED_SHARE = 0.01


def test_static_verdicts_agree_with_runs(request, tmp_path, releases):
    option = request.config.getoption
    builds = FULL if option("--full") else QUICK
    count = option("--programs") or (1000 if option("--full") else 300)
    generator = Generator(ROOT / "signatures/nvidia-cutlass-dsl.txt", builds, option("--seed"))
    programs = [generator.program() for _ in range(count)]
    (tmp_path / "programs.json").write_text(json.dumps(programs))
    for number, program in enumerate(programs):
        (tmp_path / f"p{number}.py").write_text(program)

    lines = defaultdict(set)
    for finding in check("--range", "nvidia-cutlass-dsl", cwd=tmp_path)[0]:
        if finding["rule"] not in ("deprecated", "changed-default"):
            for build in finding["environments"]:
                lines[finding["path"], build, finding["level"]].add(finding["line"])

    def run(build):
        return releases.run(build, "runner.py", tmp_path / "programs.json")

    false, silent, doubted, broken = [], [], 0, 0
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(run, builds))
    for build, failures in zip(builds, runs, strict=True):
        for number, failure in enumerate(failures):
            errors = lines[f"p{number}.py", build, "error"]
            story = f"{build}: errors at {errors}, but ran as {failure}\n{programs[number]}"
            broken += failure is not None
            if failure is None:
                false += [story] if errors else []
            elif failure["line"] in errors:
                continue
            elif (
                failure["is_dynamic"] or failure["line"] in lines[f"p{number}.py", build, "warning"]
            ):
                doubted += 1
            else:
                silent.append(story)

    print(f"{count * len(builds)} runs: {broken} break, {doubted} of those unknown")
    assert not false, f"{len(false)} false errors:\n" + "\n\n".join(false[:8])
    assert not silent, f"{len(silent)} silent passes:\n" + "\n\n".join(silent[:8])
    assert doubted <= DOUBTED_SHARE * broken
    assert 0.1 < broken / (count * len(builds)) < 0.6

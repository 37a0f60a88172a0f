"""The packages beyond the DSL and quack, against real installs."""

import json
import random
import shutil
import subprocess
import sys

import pytest
from harness import ROOT, check, dslcheck

DSL, QUACK, FLASH = "nvidia-cutlass-dsl", "quack-kernels", "flash-attn-4"
SERVER = "from flash_attn.cute import flash_attn_func\nflash_attn_func\n"
FORWARD = """
import torch
from flash_attn.cute import flash_attn_func

def forward():
    q, k, v = (torch.randn(1, 256, 4, 64, dtype=torch.bfloat16, device="cuda") for _ in range(3))
    return flash_attn_func(q, k, v)
"""


def report_of(*arguments, cwd):
    done = dslcheck(*arguments, "--format", "json", cwd=cwd)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_verify_tries_the_lowest_tvm_ffi_and_meets_the_break_that_the_check_names(tmp_path):
    shutil.copy(ROOT / "corpus/cases/tvm-ffi-floor-too-low/kernel.py", tmp_path)
    (tmp_path / "requirements.txt").write_text(f"{DSL}==4.9.0\napache-tvm-ffi>=0.1.9\n")
    [finding], _ = check(cwd=tmp_path)
    assert finding["releases"] == {"apache-tvm-ffi": ["0.1.9"]}

    report = report_of("verify", "kernel.py:probe", "--compile-only", "--flavor=cu12", cwd=tmp_path)
    lowest, newest = report["results"]
    assert report["environments"][0]["releases"] == {"apache-tvm-ffi": "0.1.9"}
    assert "map_dataclass_to_tuple" in lowest["message"] and newest["status"] == "ok"


@pytest.mark.parametrize(
    ("package", "old", "new", "line"),
    [
        ("cuda-core", "0.4.2", "1.3.1", "from cuda.core.experimental import Device"),
        pytest.param(
            "triton",
            "3.2.0",
            "3.5.0",
            "from triton.compiler.compiler import AttrsDescriptor",
            marks=pytest.mark.full,
        ),
    ],
)
def test_any_package_can_be_tracked(package, old, new, line, tmp_path):
    (tmp_path / "requirements.txt").write_text(f"{package}>={old},<={new}\n")
    settings = f"[tool.dslcheck]\ntrack = ['{package}']\nsignatures = 'signatures'\n"
    (tmp_path / "pyproject.toml").write_text(settings)
    (tmp_path / "code.py").write_text(f"import cuda.bindings.driver\n{line}\n")
    done = dslcheck("snapshot", f"{package}=={old}", f"{package}=={new}", cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    report = report_of(cwd=tmp_path)
    [finding] = report["findings"]
    assert (finding["level"], finding["line"]) == ("error", 2)
    assert finding["releases"] == {package: [new]}
    assert f"{package}=={old}" in report["advice"]["requirements"]
    assert line.split()[-1] in dslcheck("diff", package, old, new, "--all", cwd=tmp_path).stdout


def name_of(dsl, flavor, quack, further):
    return "/".join([dsl, flavor, quack, *(f"{name}=={it}" for name, it in further.items())])


@pytest.mark.full
@pytest.mark.parametrize("resolution", ["lowest-direct", "highest"])
def test_the_pins_advised_for_flash_attn_install_and_compile(resolution, tmp_path):
    (tmp_path / "requirements.txt").write_text(f"{FLASH}\n")
    (tmp_path / "case.py").write_text(FORWARD)
    advice = report_of(cwd=tmp_path)["advice"]
    command = [sys.executable, "-m", "uv", "pip", "compile", "-q", "--no-annotate", "--no-header"]
    command += ["--python", sys.executable, "--resolution", resolution, "-"]
    lines = "\n".join(advice["requirements"])
    locked = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    pins = dict(line.split("==") for line in locked.stdout.split())
    further = {name: pins[name] for name in ("apache-tvm-ffi", FLASH)}
    names = [name_of(pins[DSL], flavor, pins[QUACK], further) for flavor in advice["flavors"]]
    print(advice, names)

    arguments = ["case.py:forward", "--compile-only", "--arch=sm_90a,sm_100a"]
    report = report_of("verify", *arguments, "--env", ",".join(names), cwd=tmp_path)
    for result in report["results"]:
        assert result["status"] == "ok", result["message"]
        assert {kernel["arch"] for kernel in result["kernels"]} == {"sm_90a", "sm_100a"}


@pytest.mark.full
def test_seeded_environments_import_flash_attn_exactly_where_the_check_says(releases, tmp_path):
    (tmp_path / "serve.py").write_text(SERVER)
    (tmp_path / "requirements.txt").write_text(f"{FLASH}\n{QUACK}\n")
    snapshot = (ROOT / f"signatures/{FLASH}.txt").read_text().splitlines()
    broken, fine = [], []
    for version in [line.split("\t")[1] for line in snapshot if line.startswith("release\t")]:
        findings, names = check(f"--range={FLASH}=={version}", f"--range={QUACK}", cwd=tmp_path)
        for name in sorted(names):
            here = [one for one in findings if name in one["environments"]]
            errors = [one for one in here if one["level"] == "error"]
            if errors:
                broken.append((version, name, errors))
            elif not here:
                fine.append((version, name, []))

    sample = random.Random(1).sample
    for version, name, errors in sample(broken, 20) + sample(fine, 20):
        site = releases.site(f"flash-{version}", [["--no-deps", f"{FLASH}=={version}"]])
        done = releases.start(name, "import_module.py", site, "flash_attn.cute")
        print(version, name, done.stdout.strip())
        assert (done.stdout == "ok\n") == (not errors), (version, name, done.stdout)
        if errors:
            # The import stops at the first of its breaks, which need not be the one that is named.
            missing = errors[0]["message"].split("`")[3]
            programs = tmp_path / "cause.json"
            programs.write_text(json.dumps([f"import cutlass\n{missing}"]))
            [failure] = releases.run(name.rsplit("/", 1)[0], "runner.py", programs)
            assert missing.rsplit(".", 1)[-1] in failure["error"], (version, name, failure)

"""Repaired programs, run on real releases."""

import json
import shutil
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, check, dslcheck, unpack

# Both sides of the changes that the cases are about.
BOUNDARIES = ["4.3.5/cu12", "4.4.2/cu12", "4.5.2/cu13", "4.9.0/cu12"]

# In a package, as most kernels are. Numbers go straight to MLIR, which only traced code allows.
PACKAGED = """\
import cutlass
import cutlass.cute as cute
from cutlass._mlir.dialects import nvvm
from cutlass.cutlass_dsl import T


@cute.kernel
def body(x: cutlass.Float32):
    cute.printf(cutlass.Float32(nvvm.fmax(T.f32(), x, x)))
    cute.printf(cutlass.Float32(nvvm.fmin(x, x, nan=True)))
    cute.printf(cutlass.Boolean(nvvm.elect_sync()))


@cute.jit
def launch(x: cutlass.Float32):
    body(x).launch(grid=(1, 1, 1), block=(32, 1, 1))


def probe():
    cute.compile(launch, cutlass.Float32(1.0))
"""

# Adapters of every form, with names that are long enough to need wrapping.
EVERY_FORM = """\
import quack.activation
from cutlass._mlir.dialects import nvvm, scf

quack.activation.sub_packed_f32x2(a, b)
nvvm.cvt_packfloat_f32(a, b, c, d)
nvvm.fma_packed_f32x2(t, a, b, c)
scf.IfOp(a, hasElse=True)
"""


def repair(folder):
    done = dslcheck("compat", "--write", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    assert dslcheck(cwd=folder).returncode == 0
    assert dslcheck("compat", "--check", cwd=folder).returncode == 0


def assert_clean(module):
    rules = ["--select", "ANN,B,E,F,I,RUF,SIM,UP,W", "--ignore", "ANN401"]
    for command in (
        ["check", *rules],
        ["format", "--diff"],
        ["format", "--diff", "--line-length=120"],
    ):
        done = subprocess.run(
            ["ruff", *command, "--isolated", module], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def failures(releases, modules):
    """`modules` has, for each environment, what to probe there."""

    def run(environment):
        errors = releases.run(environment, "probe.py", *modules[environment])
        return [f"{environment}: {error}" for error in errors if error]

    with ThreadPoolExecutor(2) as pool:
        return [error for errors in pool.map(run, modules) for error in errors]


def test_every_repairable_case_runs_after_its_repair(request, tmp_path, releases):
    modules = defaultdict(list)
    for path in sorted(ROOT.glob("corpus/cases/*/expected.json")):
        expected = json.loads(path.read_text())
        if expected.get("repairable"):
            folder = shutil.copytree(path.parent, tmp_path / path.parent.name)
            repair(folder)
            for generated in folder.glob("_dsl_compat.py"):
                assert_clean(generated)
            for environment in expected["broken"] + expected["works"]:
                if environment in BOUNDARIES or request.config.getoption("--full"):
                    modules[environment].append(folder / "kernel")
    assert sum(map(len, modules.values())) > 30
    assert not failures(releases, modules)


def test_adapters_work_from_traced_code_in_a_package(tmp_path, releases):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/__init__.py").touch()
    (tmp_path / "lib/kernel.py").write_text(PACKAGED)
    (tmp_path / "requirements.txt").write_text("nvidia-cutlass-dsl>=4.3.5\n")
    modules = {environment: [tmp_path / "lib.kernel"] for environment in BOUNDARIES}
    assert len(failures(releases, modules)) == len(BOUNDARIES)
    repair(tmp_path)
    assert_clean(tmp_path / "lib/_dsl_compat.py")
    assert not failures(releases, modules)


@pytest.mark.parametrize("floor", ["4.4.2", "4.8"])
def test_every_form_of_adapter_is_clean(floor, tmp_path):
    (tmp_path / "kernel.py").write_text(EVERY_FORM)
    for version in ("4.4.2", floor):
        requirements = f"nvidia-cutlass-dsl>={version}\nquack-kernels>=0.4.1,!=0.5.*\n"
        (tmp_path / "requirements.txt").write_text(requirements)
        dslcheck("compat", "--write", cwd=tmp_path)
    assert {finding["rule"] for finding in check(cwd=tmp_path)[0]} <= {"broken-dependency"}
    assert_clean(tmp_path / "_dsl_compat.py")


def repaired_library(name, tmp_path):
    library = json.loads((ROOT / f"corpus/libraries/{name}.json").read_text())
    original, repaired = (unpack(library, tmp_path / kind) for kind in ("original", "repaired"))
    done = dslcheck("compat", "--write", "--pin", "--deprecated", cwd=repaired)
    assert done.returncode == 0, done.stdout + done.stderr
    return original, repaired, done.stdout


@pytest.mark.parametrize(
    ("name", "left"),
    [
        ("flash-attn-4-4.0.0b19", {"ClcDynamicPersistentTileSchedulerParams", "create", "struct"}),
        pytest.param(
            "flash-attn-4-4.0.0b43",
            {"ClcDynamicPersistentTileSchedulerParams", "create"},
            marks=pytest.mark.full,
        ),
        pytest.param(
            "liger-kernel-0.8.7",
            {"PersistentTileSchedulerParams", "exp_packed_f32x2"},
            marks=pytest.mark.full,
        ),
    ],
)
def test_a_real_library_turns_green_and_keeps_the_newest_release(name, left, tmp_path):
    _, repaired, log = repaired_library(name, tmp_path)
    findings, environments = check(cwd=repaired)
    deprecated = [finding["symbol"] for finding in findings if finding["rule"] == "deprecated"]
    assert {symbol.rpartition(".")[2] for symbol in deprecated} == left
    others = {finding["symbol"] for finding in findings if finding["rule"] != "deprecated"}
    assert others <= {"--enable-tvm-ffi", "tvm_ffi"}
    assert log.count("= why:") == len(left)
    assert any(environment.startswith("4.9.0/") for environment in environments)
    assert dslcheck("compat", "--check", "--pin", "--deprecated", cwd=repaired).returncode == 0
    for generated in repaired.rglob("_dsl_compat.py"):
        assert_clean(generated)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "environment", "original_compiles"),
    [
        ("flash-attn-4-4.0.0b19", "4.6.2/cu13/0.6.3", True),
        ("flash-attn-4-4.0.0b19", "4.6.2/cu13/0.6.4", True),
        ("flash-attn-4-4.0.0b19", "4.9.0/cu12/0.6.5", False),
        ("flash-attn-4-4.0.0b43", "4.8.0/cu12/0.6.5", True),
        ("flash-attn-4-4.0.0b43", "4.9.0/cu12/0.6.5", True),
    ],
)
def test_a_repaired_library_compiles_to_the_same_code(
    name, environment, original_compiles, tmp_path, releases
):
    def build(folder):
        done = releases.start(environment, "flash_attention.py", folder)
        cubins = [line for line in done.stdout.splitlines() if line.startswith("cubin ")]
        return cubins if done.returncode == 0 else done.stderr

    with ThreadPoolExecutor(2) as pool:
        before, after = pool.map(build, repaired_library(name, tmp_path)[:2])
    # The forward kernel, and the backward one with the two that go before and after it.
    assert isinstance(after, list) and len(after) >= 4, after
    if original_compiles:
        assert before == after
    else:
        assert "fmax() takes 2 positional arguments" in before or "sub_packed_f32x2" in before

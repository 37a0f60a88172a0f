"""`dslcheck verify` launches functions: on the host, with a stand-in driver, and on a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, WORK, dslcheck, verify
from projects import BOTH, NEW, OLD, by_name, library, statuses_of, write

CASES = """
    import os

    def kernel():
        os.environ["CUDA_VISIBLE_DEVICES"] = "3"
        from kern import ops
        ops.steady(1.0)
        ops.cute.compile(ops.steady, 1.0)(1.0)
        return 1.0

    def fallback():
        import cutlass
        return 1.0 if hasattr(cutlass, "CUDA_VERSION") else kernel()

    def bindings():
        import cutlass
        from importlib.metadata import version
        return int(version("cuda-bindings").split(".")[0]) == 12 or None
"""
# Later releases launch through the CUDA runtime, which needs more than the stand-in has.
LAUNCHING = "4.2.1/cu12"


def test_tests_are_compared_by_the_tensors_that_each_launch_left(tmp_path):
    tests = """
        def scaled(factor, array=None):
            array = np.ones(4, np.float32) if array is None else array
            ops.scale(from_dlpack(array), factor)

        def test_same():
            scaled(2.0, np.random.rand(4).astype(np.float32))

        def test_differs_midway():
            array = np.ones(4, np.float32)
            tensor = from_dlpack(array)
            compiled = ops.cute.compile(ops.scale, tensor, 1.0)
            compiled(tensor, 3.0 if IS_NEW else 2.0)
            compiled(tensor, 0.0)

        def test_too_large_to_keep():
            scaled(3.0 if IS_NEW else 2.0, np.ones(1 << 21, np.float32))

        def test_unwritten_memory():
            np.frombuffer(os.urandom(400), np.float32).copy()
            scaled(2.0, np.empty(100, np.float32))

        def test_random():
            scaled(float(int.from_bytes(os.urandom(3), "little")))

        def test_checks_count():
            scaled(2.0)
            assert not IS_NEW
    """
    library(tmp_path, tests)
    status, results = verify("--pytest", *BOTH, "--record", "saved", cwd=tmp_path)
    assert (status, statuses_of(results[NEW])) == (
        1,
        {
            "test_same": "ok",
            "test_differs_midway": "differs",
            "test_too_large_to_keep": "differs",
            "test_unwritten_memory": "ok",
            "test_random": "nondeterministic",
            "test_checks_count": "error",
        },
    )
    found = by_name(results[NEW])
    (midway,) = found["test_differs_midway"]["differences"]
    assert (midway["output"], midway["actual"]) == ("launch 1, argument 1", "3.0 (0x40400000)")
    assert [one["kind"] for one in found["test_too_large_to_keep"]["differences"]] == ["digest"]
    assert verify("--compare", "saved", cwd=tmp_path) == (status, results)


def test_a_suite_that_needs_a_gpu_is_no_pass_without_one(cases):
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    status, results = verify("--pytest", *BOTH, cwd=cases, env=hidden)
    assert status == 2 and "there is no GPU" in results[NEW]["message"]


@pytest.fixture(scope="session")
def stand_in():
    """The variables of a machine with an H100 and a CUDA 12.8 driver."""
    folder = WORK / "driver"
    folder.mkdir(parents=True, exist_ok=True)
    source = Path(__file__).with_name("stand_in_driver.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source, "-ldl"], check=True
    )
    paths = filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")])
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(paths)}


@pytest.fixture
def cases(tmp_path):
    return library(tmp_path, "def test_kernel(): ops.steady(1.0)", **{"cases.py": CASES})


def test_launches_reach_the_driver_and_a_fallback_is_an_error(cases, stand_in):
    variables = {**stand_in, "STAND_IN_LOG": str(cases / "calls")}
    status, results = verify(
        "cases.py:fallback", "--env", f"{LAUNCHING},{NEW}", cwd=cases, env=variables
    )
    assert (status, results[LAUNCHING]["status"], results[NEW]["status"]) == (1, "ok", "error")
    assert "ran no DSL code" in results[NEW]["message"]
    assert results[LAUNCHING]["gpu"] == "NVIDIA H100 80GB HBM3 (sm_90)"
    assert [one["arch"] for one in results[LAUNCHING]["kernels"]] == ["sm_90a"]
    # Twice in each of two runs, on the GPU that the case chose.
    assert (cases / "calls").read_text().splitlines().count("launch 3") == 4


@pytest.mark.parametrize("subject", ["cases.py:kernel", "--pytest"])
def test_a_failed_launch_that_the_release_only_prints_is_an_error(cases, stand_in, subject):
    variables = {**stand_in, "STAND_IN_LAUNCH": "719"}
    done = dslcheck("verify", subject, "--env", LAUNCHING, cwd=cases, env=variables)
    assert done.returncode == 1 and "error code: 719" in " ".join(done.stdout.split())


def test_a_driver_that_does_not_start_is_named(cases, stand_in):
    variables = {**stand_in, "STAND_IN_INIT": "802"}
    status, results = verify("cases.py:kernel", "--env", NEW, cwd=cases, env=variables)
    assert status == 2 and "CUDA_ERROR_SYSTEM_NOT_READY" in results[NEW]["message"]


def test_the_bindings_suit_the_driver_or_the_user(cases, stand_in):
    assert verify("cases.py:bindings", *BOTH, cwd=cases, env=stand_in)[0] == 0
    assert verify("cases.py:bindings", *BOTH, "--with", "cuda-bindings<13", cwd=cases)[0] == 0


@pytest.mark.full
def test_torch_suits_the_driver(tmp_path, stand_in):
    case = "import torch\ndef case():\n    assert torch.version.cuda < '13'\n    return 1"
    assert (
        verify("case.py:case", *BOTH, cwd=library(tmp_path, **{"case.py": case}), env=stand_in)[0]
        == 0
    )


def test_the_interpreter_lends_its_packages_but_not_its_dsl(tmp_path):
    python = tmp_path / "container/bin/python"
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--python", sys.executable, python.parents[1]], check=True)
    lent = ["numpy==2.2.6", "nvidia-cutlass-dsl==4.8.1"]
    subprocess.run([*uv, "pip", "install", "--python", python, *lent], check=True)
    tests = """
        def test_host():
            assert "container" in np.__file__ and "container" not in ops.cute.__file__
            ops.scale(from_dlpack(np.ones(2, np.float32)), 2.0)
    """
    options = ["--pytest", "--system-site-packages", "--python", python]
    status, results = verify(*options, *BOTH, cwd=library(tmp_path / "project", tests))
    assert (status, statuses_of(results[OLD])) == (0, {"test_host": "ok"})
    assert [results[name]["loaded"]["numpy"] for name in (OLD, NEW)] == ["2.2.6"] * 2


def test_settings_of_the_project_reach_the_install_but_cannot_replace_the_dsl(tmp_path):
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", tmp_path / "wheels"]
    subprocess.run([*pip, "six==1.16.0"], check=True)
    files = {
        "requirements.txt": "-c pins.txt\n--find-links wheels\nnvidia-cutlass-dsl>=4.5\nsix\n",
        "pins.txt": "six<1.17\n",
        "pyproject.toml": "[tool.uv]\noverride-dependencies = ['nvidia-cutlass-dsl==4.8.1']",
        "case.py": "import six\ndef case():\n    assert six.__version__ == '1.16.0'\n    return 1",
    }
    private = {**os.environ, "DSLCHECK_CACHE_DIR": str(tmp_path / ".cache")}
    status, results = verify("case.py:case", *BOTH, cwd=write(tmp_path, files), env=private)
    assert (status, results[NEW]["loaded"]["nvidia-cutlass-dsl"]) == (0, "4.9.0")

    write(tmp_path, {"requirements.txt": "--no-index\nnvidia-cutlass-dsl>=4.5\nsix\n"})
    done = dslcheck("verify", "case.py:case", *BOTH, cwd=tmp_path, env=private)
    assert done.returncode == 2 and "cannot install six" in done.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("subject", ["hopper.py:axpy", "hopper.py:softmax", "--pytest"])
def test_the_hopper_examples_agree_on_a_gpu(subject, installing):
    examples = ROOT / "corpus/verify"
    status, results = verify(subject, *installing, cwd=examples)
    assert (status, {result["status"] for result in results.values()}) == (0, {"ok"})
    assert all(result["gpu"] and result["kernels"] for result in results.values())

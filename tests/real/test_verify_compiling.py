"""`dslcheck verify --compile-only` compiles cases on real releases, with no GPU."""

import json

import pytest
from harness import ROOT, verify

EXAMPLES = ROOT / "corpus/verify"
KERNELS = """\
from importlib.metadata import version

import cutlass
from cutlass import cute

FACTOR = 3.0 if version("nvidia-cutlass-dsl") == "4.9.0" else 2.0


@cute.kernel
def scale(x: cutlass.Float32):
    cute.printf(x * FACTOR)


@cute.kernel
def allocate():
    cute.arch.relinquish_tmem_alloc_permit()


@cute.jit
def launch(x: cutlass.Float32):
    scale(x).launch(grid=(1, 1, 1), block=(32, 1, 1))


@cute.jit
def launch_on_blackwell():
    allocate().launch(grid=(1, 1, 1), block=(32, 1, 1))


def twice():
    cute.compile(launch, cutlass.Float32(1.0))(cutlass.Float32(1.0))
    launch(cutlass.Float32(2.0))


def blackwell():
    cute.compile(launch_on_blackwell)


def pinned():
    cute.compile(launch, cutlass.Float32(1.0), options="--gpu-arch sm_90a")


def tuned_and_checked():
    try:
        blackwell()
    except Exception:
        launch(cutlass.Float32(2.0))
    assert False, "wrong result"


def broken_beside_a_tensor():
    import torch

    torch.zeros(torch.cuda.get_device_properties(0).multi_processor_count, device="cuda")
    return cute.core.ThrMma
"""


@pytest.fixture
def kernels(tmp_path):
    (tmp_path / "requirements.txt").write_text("nvidia-cutlass-dsl>=4.5\n")
    (tmp_path / "kernels.py").write_text(KERNELS)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "environments"),
    [
        ("blind-fp8-op-class-changed", "--env=4.4.2,4.5.2"),
        ("nvvm-fmax-wrong-cuda-guard", "--env=4.4.2,4.9.0"),
        pytest.param("blind-fp8-op-class-changed", "--all", marks=pytest.mark.full),
        pytest.param("nvvm-fmax-wrong-cuda-guard", "--all", marks=pytest.mark.full),
    ],
)
def test_the_observed_breaks_are_reproduced(name, environments):
    folder = ROOT / "corpus/cases" / name
    expected = json.loads((folder / "expected.json").read_text())
    options = ["--compile-only", environments, "--arch", "sm_100a"]
    status, results = verify("kernel.py:probe", *options, cwd=folder)
    assert status == 1
    if environments == "--all":
        assert set(results) == {*expected["broken"], *expected["works"]}
    for environment, result in results.items():
        if environment in expected["broken"]:
            assert (result["status"], [result["message"]]) == ("error", expected["errors"])
        else:
            assert result["status"] == "ok"


def test_other_device_code_is_no_failure(kernels):
    options = ["--compile-only", "--arch", "sm_90a", "--env", "4.5.2,4.8.1,4.9.0"]
    status, results = verify("kernels.py:twice", *options, cwd=kernels)
    assert status == 0
    assert [result["device_code"] for result in results.values()] == ["A", "A", "B"]
    assert all(len(result["compiled"]) == 2 for result in results.values())


def test_each_architecture_has_its_own_result(kernels):
    options = ["--compile-only", "--arch", "sm_100a,sm_120a", "--env", "4.8.1"]
    status, results = verify("kernels.py:blackwell", *options, cwd=kernels)
    (result,) = results.values()
    assert (status, result["arch"], result["path"]) == (1, "sm_120a", "kernels.py")
    assert [one["status"] for one in result["architectures"]] == ["ok", "error"]


def test_a_case_that_picks_its_own_architecture_is_not_passed_for_another(kernels):
    options = ["--compile-only", "--arch", "sm_90a,sm_100a", "--env", "4.8.1"]
    _, results = verify("kernels.py:pinned", *options, cwd=kernels)
    statuses = [one["status"] for one in results["4.8.1/cu12"]["architectures"]]
    assert statuses == ["ok", "unavailable"]


def test_a_caught_failure_and_a_check_of_results_are_told_but_no_errors(kernels):
    options = ["--compile-only", "--arch", "sm_120a", "--env", "4.8.1"]
    status, results = verify("kernels.py:tuned_and_checked", *options, cwd=kernels)
    (result,) = results.values()
    assert (status, len(result["caught"]), len(result["compiled"])) == (0, 1, 1)
    assert "the case caught" in result["message"] and "wrong result" in result["message"]


@pytest.mark.full
def test_a_pretended_gpu_excuses_no_break(kernels):
    options = ["--compile-only", "--env", "4.8.1"]
    status, results = verify("kernels.py:broken_beside_a_tensor", *options, cwd=kernels)
    assert status == 1 and "ThrMma" in results["4.8.1/cu12"]["message"]


@pytest.mark.full
def test_every_minor_release_can_be_watched(kernels):
    options = ["--compile-only", "--arch", "sm_90a", "--range", ">=4", "--flavor", "cu12"]
    status, results = verify("kernels.py:twice", *options, cwd=kernels)
    assert status == 0 and len(results) >= 10
    assert all(result["device_code"] for result in results.values())


@pytest.mark.full
@pytest.mark.parametrize("case", ["axpy", "softmax"])
def test_the_hopper_examples_compile(case):
    options = ["--compile-only", "--arch", "sm_90a", "--env", "4.4.2,4.5.2/cu13,4.9.0"]
    status, results = verify(f"hopper.py:{case}", *options, cwd=EXAMPLES)
    assert status == 0
    assert all(result["device_code"] for result in results.values())


@pytest.mark.full
def test_flash_attention_compiles_as_released():
    options = ["--compile-only", "--arch", "sm_90a,sm_100a", "--env", "4.7.1,4.8.1"]
    status, results = verify("case.py:forward", *options, cwd=EXAMPLES / "flash-attn-4")
    assert status == 0
    for result in results.values():
        assert [len(one["compiled"]) for one in result["architectures"]] == [1, 1]
        assert result["device_code"] and "quack-kernels" in result["loaded"]

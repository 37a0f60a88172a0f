"""`--arch`, against real compilation and a released library."""

import json
import re
import subprocess
import textwrap

import pytest
from binaries import tool
from harness import ROOT, check, download, unpack

TARGETS = ["sm_80", "sm_90a", "sm_100a", "sm_120a"]
MORE_TARGETS = [*TARGETS, "sm_89", "sm_90", "sm_100", "sm_100f", "sm_103a", "sm_120f", "sm_121a"]
KERNEL = """\
import cutlass
import cutlass.cute as cute
import cutlass.utils.blackwell_helpers as sm100_utils
import cutlass.utils.hopper_helpers as sm90_utils
from cutlass import Float16, Float32, Float4E2M1FN, Float8E8M0FNU, Int32, Int64, const_expr
from cutlass._mlir.dialects import llvm, nvvm
from cutlass.cute.nvgpu import cpasync, tcgen05, warp, warpgroup
from cutlass.cutlass_dsl import BaseDSL

@cute.kernel
def body(x: Float32):
    memory = cute.arch.alloc_smem(Int64, 64, alignment=128)
{}

@cute.jit
def launch(x: Float32):
    body(x).launch(grid=(1, 1, 1), block=(32, 1, 1))
"""
K90 = "warpgroup.OperandMajorMode.K, warpgroup.OperandMajorMode.K"
K100 = "tcgen05.OperandMajorMode.K, tcgen05.OperandMajorMode.K"
ONE, SOURCE = "tcgen05.CtaGroup.ONE", "tcgen05.OperandSource.SMEM"
TCGEN05_MMA = f"tcgen05.MmaF16BF16Op(Float16, Float32, (128, 128, 16), {ONE}, {SOURCE}, {K100})"
GATE = "BaseDSL._get_dsl().get_arch_enum().major"
SAMPLES = {
    "warp_mma": "warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16))",
    "async_copy": "cpasync.CopyG2SOp()\ncute.arch.cp_async_commit_group()",
    "mbarrier_init": "cute.arch.mbarrier_init(memory, 1)",
    "warpgroup_mma": f"""
        source = warpgroup.OperandSource.SMEM
        warpgroup.MmaF16BF16Op(Float16, Float32, (64, 64, 16), source, {K90})""",
    "warpgroup_wait": "warpgroup.wait_group(0)",
    "hopper_helper": f"""
        sm90_utils.make_trivial_tiled_mma(Float16, Float16, {K90}, Float32, (1, 1, 1), (64, 64))""",
    "hopper_layout": """
        warpgroup.make_smem_layout_atom(warpgroup.SmemLayoutAtomKind.K_SW128, Float16)""",
    "tma": "cpasync.CopyBulkTensorTileG2SOp()",
    "tma_two_cta": "cpasync.CopyBulkTensorTileG2SOp(tcgen05.CtaGroup.TWO)",
    "bulk_wait": "cute.arch.cp_async_bulk_wait_group(0)",
    "mbarrier_wait": "cute.arch.mbarrier_wait(memory, 0)",
    "elect": "with cute.arch.elect_one():\n    cute.printf(x)",
    "async_proxy": "cute.arch.fence_proxy('async.shared', space='cta')",
    "alias_proxy": "cute.arch.fence_proxy('alias')",
    "cluster_barrier": "cute.arch.cluster_arrive_relaxed()",
    "cluster_index": "cute.printf(cute.arch.cluster_idx()[0])",
    "cluster_fence": "cute.arch.fence_acq_rel_cluster()",
    "dependent_launch": "cute.arch.griddepcontrol_launch_dependents()",
    "registers": "cute.arch.setmaxregister_decrease(40)",
    "stmatrix": """
        atom = cute.make_copy_atom(warp.StMatrix8x8x16bOp(num_matrices=1), Float16)
        target = cute.make_tensor(cute.recast_ptr(memory, dtype=Float16), 2)
        cute.copy(atom, cute.make_rmem_tensor(2, Float16), target)""",
    "packed": "cute.printf(cute.arch.fma_packed_f32x2((x, x), (x, x), (x, x))[0])",
    "packed_unused": "cute.arch.add_packed_f32x2((x, x), (x, x))",
    "float_redux": "cute.printf(cute.arch.warp_redux_sync(x, 'fmax'))",
    "tcgen05_mma": TCGEN05_MMA,
    "tcgen05_load": "tcgen05.Ld32x32bOp(tcgen05.Repetition.x32)",
    "tcgen05_commit": "tcgen05.commit(memory)",
    "tcgen05_scaled": f"tcgen05.MmaMXF4Op((128, 128, 64), {ONE}, {SOURCE})",
    "tensor_memory": "cute.arch.alloc_tmem(32, cute.recast_ptr(memory, dtype=Int32))",
    "tensor_memory_fence": "cute.arch.fence_view_async_tmem_load()",
    "blackwell_helper": f"""
        sm100_utils.make_trivial_tiled_mma(Float16, {K100}, Float32, {ONE}, (128, 128))""",
    "warp_scaled": "warp.MmaMXF4Op(Float4E2M1FN, Float32, Float8E8M0FNU)",
    "dialect": "nvvm.tcgen05_wait(nvvm.Tcgen05WaitKind.STORE)",
    "assembly": """
        text = 'tcgen05.fence::after_thread_sync;'
        llvm.inline_asm(None, [], text, '', has_side_effects=True)""",
    "static_gate": f"if const_expr({GATE} == 10):\n    {TCGEN05_MMA}",
    "loose_gate": f"if const_expr({GATE} >= 10):\n    {TCGEN05_MMA}",
    "plain_if_traced": f"if {GATE} == 10:\n    {TCGEN05_MMA}",
    "plain_if_backend": f"if {GATE} == 10:\n    cute.arch.relinquish_tmem_alloc_permit()",
}


def admitted(findings, paths, targets):
    """For each file, the targets that no finding names."""
    left = {path: list(targets) for path in paths}
    for finding in findings:
        if finding["rule"] == "unsupported-arch":
            assert finding["level"] == "error", finding
            for target in re.findall(r"sm_\w+", finding["message"]):
                left[finding["path"]].remove(target)
    return left


@pytest.mark.parametrize(
    ("environment", "targets"),
    [
        ("4.4.2/cu12", TARGETS),
        ("4.9.0/cu12", TARGETS),
        pytest.param("4.5.2/cu13", MORE_TARGETS, marks=pytest.mark.full),
        pytest.param("4.7.1/cu13", MORE_TARGETS, marks=pytest.mark.full),
    ],
)
def test_errors_are_exactly_what_does_not_compile(environment, targets, tmp_path, releases):
    for name, code in SAMPLES.items():
        body = textwrap.indent(textwrap.dedent(code), "    ")
        (tmp_path / f"sample_{name}.py").write_text(KERNEL.format(body))
    compiled = releases.run(environment, "compile_kernels.py", tmp_path, *targets)
    assert [path for path, working in compiled.items() if not working] == []

    version, flavor = environment.split("/")
    options = ["--range", f"nvidia-cutlass-dsl=={version}", "--flavor", flavor]
    findings, _ = check(*options, "--arch", ",".join(targets), cwd=tmp_path)
    assert admitted(findings, compiled, targets) == compiled


TCGEN05 = 'asm volatile("tcgen05.fence::after_thread_sync;");'
WGMMA = 'asm volatile("wgmma.fence.sync.aligned;");'
CUDA_SAMPLES = {
    "tcgen05": TCGEN05,
    "wgmma": WGMMA,
    "comment": f"// {TCGEN05}",
    "loose": f"#if __CUDA_ARCH__ >= 1000\n{TCGEN05}\n#endif",
    "bounded": f"#if __CUDA_ARCH__ >= 1000 && __CUDA_ARCH__ < 1200\n{TCGEN05}\n#endif",
    "feature": f"#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n{WGMMA}\n#else\n{TCGEN05}\n#endif",
    "specific": f"#if __CUDA_ARCH_SPECIFIC__ > 900\n{TCGEN05}\n#endif",
    "family": f"#if __CUDA_ARCH_FAMILY_SPECIFIC__ >= 1000\n{TCGEN05}\n#endif",
    "macro": f"#define FENCE {TCGEN05}\n#if __CUDA_ARCH__ != 900\nFENCE\n#endif",
}


@pytest.mark.full
def test_errors_in_cuda_are_exactly_what_nvcc_refuses(tmp_path):
    targets = [*TARGETS, "sm_100", "sm_100f", "sm_120f"]

    def compiles(name, target):
        command = [tool("nvcc"), "-cubin", f"-arch={target}", name]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    for name, code in CUDA_SAMPLES.items():
        (tmp_path / f"{name}.cu").write_text(f"__global__ void body() {{\n{code}\n}}\n")
    names = [f"{name}.cu" for name in CUDA_SAMPLES]
    compiled = {name: [target for target in targets if compiles(name, target)] for name in names}
    findings, _ = check(*names, "--arch", ",".join(targets), cwd=tmp_path)
    assert admitted(findings, names, targets) == compiled


FAMILIES = {
    "sm_80": ["**/flash_fwd.py", "**/flash_bwd.py"],
    "sm_90a": ["**/*_sm90.py"],
    "sm_100a": ["**/*_sm100*.py"],
    "sm_120a": ["**/*_sm120.py"],
}


def test_kernels_that_are_declared_for_their_own_families_have_no_error(tmp_path):
    library = json.loads((ROOT / "corpus/libraries/flash-attn-4-4.0.0b43.json").read_text())
    folder = unpack(library, tmp_path)

    def errors(families):
        tables = [
            f"[[tool.dslcheck.overrides]]\npaths = {paths}\narch = ['{arch}']\n"
            for arch, paths in families.items()
        ]
        (folder / "pyproject.toml").write_text("".join(tables))
        findings, _ = check("--range", "requirements.txt", cwd=folder)
        return [f for f in findings if f["rule"] == "unsupported-arch" and f["level"] == "error"]

    assert errors(FAMILIES) == []

    # The same kernel for the wrong family, from a dispatch that has no gate.
    (folder / "flash_attn/cute/interface.py").write_text(
        "from flash_attn.cute.flash_bwd_sm100 import FlashAttentionBackwardSm100\n"
        "def choose(*options):\n"
        "    return FlashAttentionBackwardSm100(*options)\n"
    )
    wrong = errors({"sm_120a": ["**/flash_bwd_sm100.py"]})
    assert any("make_trivial_tiled_mma" in f["symbol"] for f in wrong)


@pytest.mark.full
@pytest.mark.parametrize(
    ("version", "sha256", "is_offered"),
    [
        ("0.6.6", "078f158636969eec1a0d3dea19c3ca90b426b66df89bbf7b7b8276ce2ec08148", True),
        ("0.6.7", "51f39b354da48cc93400c83663f1413dbdf32eacdbba6805a35be69b01642eb8", False),
    ],
)
def test_the_release_that_offers_tcgen05_to_sm12x_is_told_from_its_fix(
    version, sha256, is_offered, tmp_path
):
    name = f"flashinfer_python-{version}-py3-none-any.whl"
    wheel = download(
        {"project": "flashinfer-python", "version": version, "filename": name, "sha256": sha256}
    )
    findings, _ = check(wheel, "--arch=sm_100a,sm_120a,sm_121a", cwd=tmp_path)
    levels = [one["level"] for one in findings if "`fmha_cutlass_sm100.cu`" in one["message"]]
    assert levels == (["error"] if is_offered else [])

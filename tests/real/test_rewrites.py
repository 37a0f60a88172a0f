"""Each kind of repair, run on real releases: from a generated module, and inside its own file."""

import subprocess

import pytest
from harness import check, dslcheck
from test_compat import PACKAGED, assert_clean, failures

# Written for 4.4, with what later releases removed or deprecated.
AGED = """\
import cutlass
import cutlass.cute as cute
import cutlass.utils as utils
import cutlass.utils.blackwell_helpers as helpers
from cutlass._mlir import ir
from cutlass._mlir.dialects import arith, nvvm, vector
from cutlass.cute.nvgpu import cpasync, tcgen05
from cutlass.cutlass_dsl import T, dsl_user_op
from cutlass.pipeline import Agent, CooperativeGroup
from cutlass.utils import LayoutEnum

NO_PREFIX = None


@dsl_user_op
def fmax(a, b, *, loc=None, ip=None):
    if cutlass.CUDA_VERSION.major == 12:
        return cutlass.Float32(nvvm.fmax(T.f32(), a.ir_value(), b.ir_value(), loc=loc))
    else:
        return cutlass.Float32(nvvm.fmax(a.ir_value(), b.ir_value(), loc=loc))


def shuffle(x, n):
    pair = vector.from_elements(ir.VectorType.get([2], T.f32()), [x.ir_value(), x.ir_value()])
    pair = vector.insertelement(x.ir_value(), pair, position=arith.constant(T.i32(), 1))
    first = vector.extractelement(pair, position=arith.constant(T.i32(), 0))
    pair = vector.insertelement(first, pair, position=n.ir_value())
    return cutlass.Float32(vector.extractelement(pair, position=n.ir_value()))


@cute.kernel
def body(x: cutlass.Float32, n: cutlass.Int32):
    cute.arch.warpgroup_reg_dealloc(40)
    barrier = utils.SmemAllocator().allocate_array(cutlass.Int64, 1)
    assert barrier.memspace == cute.AddressSpace.smem
    nvvm.tcgen05_commit_arrive(barrier.llvm_ptr, group=nvvm.Tcgen05GroupKind.CTA_1)
    cute.printf(fmax(x, shuffle(x, n)))


@cute.jit
def launch(x: cutlass.Float32, n: cutlass.Int32):
    major = tcgen05.OperandMajorMode.K
    mma = helpers.make_trivial_tiled_mma(
        cutlass.Float16, major, LayoutEnum.ROW_MAJOR.mma_major_mode(), cutlass.Float32,
        tcgen05.CtaGroup.ONE, (128, 128),
    )
    assert mma.op.a_major_mode is cute.nvgpu.tcgen05.mma.OperandMajorMode.K
    load = cpasync.CopyG2SOp(cache_mode=cpasync.LoadCacheMode.GLOBAL)
    cute.make_copy_atom(load, cutlass.Float16, num_bits_per_copy=128)
    CooperativeGroup(Agent.Thread, 32, 32)
    body(x, n, _name_prefix=NO_PREFIX).launch(grid=(1, 1, 1), block=(128, 1, 1))
    if n > 0:
        body(x, n, _name_prefix="aged").launch(grid=(1, 1, 1), block=(128, 1, 1))


def probe():
    cute.compile(launch, cutlass.Float32(1.0), cutlass.Int32(1))
"""

# Written for 4.0.
FIRST = """\
import cutlass
import cutlass.cute as cute
import cutlass.utils as utils


@cute.kernel
def body():
    barrier = cute.arch.alloc_smem(cutlass.Int64, 1)
    cute.arch.mbarrier_init_arrive_cnt(barrier, 1)
    cute.arch.mbarrier_init_tx_bytes(barrier, 16)
    utils.CooperativeGroup(utils.Agent.Thread)
    cute.printf(utils.make_pipeline_state(utils.PipelineUserType.Producer, 2).index)


@cute.jit
def launch():
    body().launch(grid=(1, 1, 1), block=(32, 1, 1))


def probe():
    cute.compile(launch)
"""

# Each program's floor, and its releases: the two ends, and then those of the full tier.
PROGRAMS = {
    "aged": (AGED, "4.4.2", ["4.4.2/cu12", "4.9.0/cu12", "4.5.2/cu13", "4.6.0/cu12", "4.8.1/cu12"]),
    "first": (FIRST, "4.0", ["4.3.5/cu12", "4.9.0/cu12", "4.0.0/cu12", "4.1.0/cu12", "4.2.1/cu12"]),
    "packaged": (PACKAGED, "4.2", ["4.3.5/cu12", "4.9.0/cu12", "4.2.1/cu12", "4.5.2/cu13"]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_repaired_program_runs_in_its_whole_range(name, request, tmp_path, releases):
    code, floor, environments = PROGRAMS[name]
    (tmp_path / "requirements.txt").write_text(f"nvidia-cutlass-dsl>={floor}\n")
    for folder in ("package", "loose"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "kernel.py").write_text(code)
    (tmp_path / "package/__init__.py").touch()

    done = dslcheck("compat", "--write", "--deprecated", cwd=tmp_path)
    assert check(cwd=tmp_path)[0] == [], done.stdout
    assert dslcheck("compat", "--check", "--deprecated", cwd=tmp_path).returncode == 0
    for generated in tmp_path.rglob("_dsl_compat.py"):
        assert_clean(generated)
    lint = ["ruff", "check", "--isolated", "--select", "F", tmp_path]
    assert subprocess.run(lint).returncode == 0
    assert "CUDA_VERSION" not in (tmp_path / "loose/kernel.py").read_text()

    modules = [tmp_path / "package.kernel", tmp_path / "loose/kernel"]
    chosen = environments if request.config.getoption("--full") else environments[:2]
    assert not failures(releases, dict.fromkeys(chosen, modules))

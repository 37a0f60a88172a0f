"""Traces one kernel of a released library. A failure of the DSL is the script's own.

The arguments are the name of a function below, one argument for it, and the folders to import from.
"""

import importlib
import importlib.util
import os
import sys
from functools import partial
from pathlib import Path

name, argument, *folders = sys.argv[1:]
sys.path[:0] = folders
del os.environ["CUTE_DSL_DRYRUN"]
if name == "gated_experts":
    os.environ["CUTE_DSL_ARCH"] = "sm_120a"

# The DSL reads those variables when it is imported.
import cutlass  # noqa: E402
from cutlass import cute  # noqa: E402


def ptx_loop(path):
    """flash-attention's `gemm_ptx_loop`, which other libraries have copied, and nothing calls."""
    from cutlass.cute.nvgpu import tcgen05
    from cutlass.utils import blackwell_helpers as sm100

    # The packages around the file are left empty, since sglang's import a whole server.
    parts = path.removesuffix(".py").split("/")
    for length in range(1, len(parts)):
        package = importlib.machinery.ModuleSpec(".".join(parts[:length]), None, is_package=True)
        package.submodule_search_locations.append(str(Path(folders[0], *parts[:length])))
        sys.modules[package.name] = importlib.util.module_from_spec(package)
    helpers = importlib.import_module(".".join(parts))
    half, tile, major = cutlass.Float16, (128, 128, 64), tcgen05.OperandMajorMode.K

    def shared(layout):
        pointer = cute.make_ptr(half, 0, cute.AddressSpace.smem, assumed_align=1024)
        staged = cute.make_tensor(cute.recast_ptr(pointer, layout.inner), layout.outer)
        return staged[None, None, None, 0]

    def multiply(source):
        group = tcgen05.CtaGroup.ONE
        mma = sm100.make_trivial_tiled_mma(
            half, major, major, cutlass.Float32, group, tile[:2], source
        )
        a = shared(sm100.make_smem_layout_a(mma, tile, half, 1))
        b = shared(sm100.make_smem_layout_b(mma, tile, half, 1))
        total = mma.make_fragment_C(mma.partition_shape_C(tile[:2]))
        is_shared = source == tcgen05.OperandSource.SMEM
        part_a = mma.make_fragment_A(a if is_shared else a.layout)
        helpers.gemm_ptx_loop(
            mma.op, total, part_a, mma.make_fragment_B(b), a if is_shared else None, b
        )

    @cute.kernel
    def kernel():
        multiply(tcgen05.OperandSource.SMEM)
        multiply(tcgen05.OperandSource.TMEM)

    @cute.jit
    def launch():
        kernel().launch(grid=(1, 1, 1), block=(128, 1, 1))

    cute.compile(launch)


def split_reduction(splits):
    """The kernel with which flashinfer's latent attention joins the parts of its keys."""
    folder = "flashinfer.attention.prims_ts.variants.mla_decode.kernel.latency_1cta"
    reduction = importlib.import_module(f"{folder}.parallel_reduction")
    config = importlib.import_module(f"{folder}.config").make_throughput_latency_mla_config(
        batch_size=1,
        num_heads_q=16,
        seq_len_q=1,
        seq_len_kv=65536,
        max_active_clusters=148,
        explicit_split_kv=int(splits),
        reduction_mode="gmem_separate",
    )

    @cute.kernel
    def kernel(output, sums, parts, partial_sums, lengths):
        reduction.run_parallel_gmem_reduction_g1_shared_stats(
            *(output, sums, parts, partial_sums, lengths, None, config, 128),
            request_is_active=cutlass.Boolean(True),
        )

    @cute.jit
    def launch(output, sums, parts, partial_sums, lengths):
        kernel(output, sums, parts, partial_sums, lengths).launch(grid=(1, 1, 1), block=(128, 1, 1))

    tensor = cute.runtime.make_fake_compact_tensor
    cute.compile(
        launch,
        tensor(cutlass.BFloat16, (16, 512, 1, 1)),
        tensor(cutlass.Float32, (16, 1, 1)),
        tensor(cutlass.BFloat16, (16, int(splits), 512, 1, 1)),
        tensor(cutlass.Float32, (16, int(splits), 1, 1)),
        tensor(cutlass.Int32, (1,)),
    )


def gated_experts(experts_per_token):
    """flashinfer's mixture of experts. The kernel's constructor need not be told the number."""
    from flashinfer.fused_moe.cute_dsl.blackwell_sm12x import moe_dispatch as dispatch

    def construct(kernel, **options):
        return kernel(**{**options, "num_topk": int(experts_per_token) or None})

    dispatch.MoEDynamicKernel = partial(construct, dispatch.MoEDynamicKernel)
    # These ask the GPU, or keep the result on disk.
    dispatch.get_num_sm = dispatch.get_max_active_clusters = lambda _: 128
    dispatch._refuse_during_capture = lambda _: None
    dispatch.build_and_load_cute_dsl_kernel = lambda _module, _name, build, **_: build()
    dispatch._get_dynamic_kernel(8, 1024, 2048, 512, 2, 4096)


globals()[name](argument)

"""With `--compile-only`, code that uses torch believes in a GPU. These tests install torch."""

import pytest
from harness import ROOT, verify
from projects import BOTH, NEW, OLD, library, statuses_of, write

pytestmark = pytest.mark.full
TORCH_KERNEL = """
    import cutlass
    import cutlass.cute as cute
    import torch
    from cutlass.cute.runtime import from_dlpack

    @cute.kernel
    def _fill(t: cute.Tensor, value: cutlass.Constexpr):
        t[0] = t.element_type(value)

    @cute.jit
    def _launch(t: cute.Tensor, value: cutlass.Constexpr):
        _fill(t, value).launch(grid=(1, 1, 1), block=(32, 1, 1))

    def filled(like, value):
        assert like.is_cuda and like.device.type == "cuda", "it needs CUDA tensors"
        out = torch.empty(like.shape, dtype=like.dtype, device=like.device)
        tensor = from_dlpack(out, assumed_align=256)
        assert tensor.memspace == cute.AddressSpace.gmem
        _launch(tensor, value)
        return out

    @torch.library.custom_op("kern::forward", mutates_args=(), device_types="cuda")
    def forward(x: torch.Tensor) -> torch.Tensor:
        return filled(x, 1)

    forward.register_fake(torch.empty_like)
    forward.register_autograd(lambda _, gradient: filled(gradient, 2))
"""
TESTS = """
    import cutlass.utils
    import torch
    import triton
    from kern import gpu

    pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

    def test_backward_after_a_check():
        x = torch.randn(8, device="cuda", requires_grad=True)
        out = torch.compile(gpu.forward, fullgraph=True)(x)
        torch.testing.assert_close(out, torch.ones_like(x))
        out.sum().backward()

    def test_sizes():
        expected = {(9, 0): 132, (10, 0): 148}[torch.cuda.get_device_capability()]
        assert torch.cuda.get_device_properties(0).multi_processor_count == expected
        assert cutlass.utils.HardwareInfo().get_max_active_clusters(2) == expected // 2

    def test_devices_and_values():
        lengths = torch.tensor([3, 4], device="cuda").cumsum(0)
        assert lengths[-1].item() == 7 and lengths.is_cuda and not lengths.cpu().is_cuda
        assert torch.nn.Linear(2, 2).cuda().weight.is_cuda and not torch.ones(1).is_cuda
        with torch.device("cuda"), torch.autocast("cuda", torch.bfloat16):
            product = torch.eye(2) @ torch.tensor([1.0, 2.0])[:, None]
        assert (product.dtype, product.is_cuda) == (torch.bfloat16, True)
        with pytest.raises(AssertionError):
            gpu.filled(torch.ones(1), 1)

    def test_streams_and_graphs():
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        x = torch.rand(8, device="cuda", generator=torch.Generator("cuda").manual_seed(1))
        with torch.cuda.stream(stream), torch.cuda.graph(graph):
            gpu.filled(x, 3)
        graph.replay()

    @triton.jit
    def other(pointer):
        pass

    def test_other_launches_and_huge_references():
        x = torch.randn(1 << 16, 1 << 16, device="cuda", dtype=torch.bfloat16)
        other[(1,)](x)
        gpu.filled((x @ x).softmax(-1)[0], 4)
"""
# Each of these once lost a tensor's device, or reached for the driver.
IDIOMS = """
    import copy
    import pickle

    import cuda.bindings.driver as cuda
    import cutlass.cute.testing
    import torch
    from kern import gpu
    from torch.nn.attention import SDPBackend, flex_attention, sdpa_kernel

    def rand(*shape, **options):
        return torch.randn(*shape, device="cuda", **options)

    def use(*tensors):
        for tensor in tensors:
            gpu.filled(tensor, 1)

    @torch.library.custom_op("kern::copying", mutates_args=())
    def copying(x: torch.Tensor) -> torch.Tensor:
        use(x.t().contiguous(), x.t().reshape(-1), x.half())
        return x.clone()

    def test_copies_in_an_operator_and_in_inference_mode():
        copying(rand(3, 4))
        with torch.inference_mode():
            x = rand(3, 4)
            use(x.t().contiguous(), x.t().reshape(-1), x.half(), torch.einsum("ab,cb->ac", x, x))

    def test_fake_tensors():
        with torch._subclasses.FakeTensorMode():
            assert torch.tensor([1], device="cuda").is_cuda

    def test_gradients_move_back():
        x = torch.ones(3, requires_grad=True)
        gpu.forward(x.cuda()).cpu().sum().backward()
        1 / (not x.grad.is_cuda)

    def test_gradcheck():
        torch.autograd.gradcheck(gpu.forward, rand(2, dtype=torch.double, requires_grad=True))

    def test_other_ways_to_the_device():
        x, generator = rand(3), torch.Generator("cuda")
        copies = [copy.deepcopy(x), pickle.loads(pickle.dumps(x)), torch.ones(3).type_as(x)]
        assert all(one.data_ptr() % 256 == 0 for one in copies)
        use(*copies, torch.rand(3, generator=generator, device=generator.device))

    def test_a_skipped_operator_resizes_its_output():
        use(torch.add(rand(2048, 1024), 1, out=rand(0))[2047])

    def test_references_for_attention():
        q = rand(1, 2, 128, 64, requires_grad=True)
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            use(torch.nn.functional.scaled_dot_product_attention(q, q, q))
        out, lse = flex_attention.flex_attention(q, q, q, return_lse=True)
        use(out[0, 1, 127, 63:], lse[0, 1, 127:], *torch.autograd.grad(out.sum(), q))

    def test_measuring():
        torch.cuda.reset_max_memory_allocated()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            use(rand(torch.cuda.get_device_properties(0).memory_bus_width))
        cutlass.cuda.initialize_cuda_context()
        testing = cutlass.cute.testing
        options = {"kernel_arguments": testing.JitArguments(1.0), "stream": cuda.CUstream(7)}
        for graphs in (False, True):
            testing.benchmark(ops.cute.compile(ops.steady, 1.0), use_cuda_graphs=graphs, **options)

    def test_a_process_group():
        torch.distributed.init_process_group(
            "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
        )
        torch.distributed.all_reduce(x := rand(2))
        use(x)
"""
# These run as the library's code, whose assertions are real.
PROBES = """
    import numpy
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx
    from torch.nn import functional
    from torch.utils import dlpack

    def rand(*shape, **options):
        return torch.randn(*shape, device="cuda", **options)

    def need(*tensors):
        assert [tensor.is_cuda for tensor in tensors] == [True] * len(tensors)

    @torch.library.custom_op("kern::make", mutates_args=(), device_types="cuda")
    def make(size: int, device: torch.device) -> torch.Tensor:
        return torch.zeros(size, device=device)

    @torch.library.custom_op("kern::make_beside", mutates_args=())
    def make_beside(x: torch.Tensor, *, device: torch.device) -> torch.Tensor:
        return torch.zeros(2, device=device)

    def probe_large_inputs():
        if not (torch.ones(1024, 1024, device="cuda") > 0).all(): raise ValueError("not positive")
        assert (torch.rand(1024, 1024, device="cuda") > 0.5).sum().cpu().numpy() > 0
        experts = (rand(256, 128) @ rand(128, 8)).argmax(-1)
        assert min(torch.bincount(experts, minlength=8).tolist()) > 0

    def probe_autocast():
        x = rand(4, 4).bfloat16()
        with torch.autocast("cuda", torch.bfloat16):
            wide = [x.softmax(-1), functional.layer_norm(x, (4,)), torch.exp(x), x.sum(), x**2]
            narrow = [x.float() @ x, x + x, x.sum(dtype=x.dtype), x.cpu().exp()]
            with torch.autocast("cuda", enabled=False):
                narrow.append(x.exp())
        assert [one.dtype for one in wide + narrow] == [torch.float32] * 5 + [x.dtype] * 5

    def probe_ways_to_stay():
        x = rand(2, 2)
        need(x.new(4), x.new([1.0]), x.to_sparse(), x.to_sparse().to_dense())
        need(dlpack.from_dlpack(dlpack.to_dlpack(x)), torch.from_dlpack(x), x.cpu().type(x.type()))
        need(torch.func.grad(lambda inner: need(inner) or inner.sum())(x))
        need(make(2, x.device), make_beside(x, device=x.device), make_fx(torch.sin)(x)(x))
        assert x.type() == "torch.cuda.FloatTensor" and x.untyped_storage().device == x.device

    def probe_ways_to_leave():
        x, host = rand(2), {"device": "cpu"}
        left = [torch.zeros_like(x, **host), torch.empty_like(x, **host), x.new_zeros(2, **host)]
        left += [torch.as_tensor(x, **host), x.new_tensor([1], **host), x.type("torch.FloatTensor")]
        assert not any(one.is_cuda for one in left + [torch.from_dlpack(numpy.ones(2))])
        need(x, torch.zeros_like(x), x.new_zeros(2))

    def probe_pinning():
        x, pinned = torch.ones(2), {"pin_memory": True}
        made = [x.pin_memory()[1:], torch.zeros(2, **pinned), torch.tensor([1], **pinned)]
        assert [one.is_pinned() for one in [*made, x, made[0].cuda()]] == [True] * 3 + [False] * 2

    def probe_resizing():
        for size in range(1, 20):
            grown = torch.ones(size, device="cuda").resize_(99)
            made = [grown, rand(0).resize_(size), torch.add(rand(size), 1, out=rand(0))]
            need(*made)
            assert grown[0] == 1 and not any(one.data_ptr() % 256 for one in made)

    def probe_the_runtime():
        assert torch.cuda.is_initialized() and isinstance(torch.cuda.memory_summary(), str)
        generator = torch.cuda.default_generators[0]
        generator.set_offset(generator.get_offset() + 4)
        torch.Stream("cuda").wait_stream(torch.cuda.current_stream())
        with torch.accelerator.device_index(0), torch.cuda.use_mem_pool(torch.cuda.MemPool()):
            need(rand(1))

    def probe_a_compiled_module():
        module = torch.nn.Linear(2, 2).cuda()
        compiled = torch.compile(module).eval()
        assert compiled._orig_mod is module and compiled.weight is module.weight
        assert not module.training
        need(compiled(rand(2)))
"""


def test_the_librarys_own_checks_hold_as_on_a_gpu(tmp_path):
    tests = """
        from kern import probes

        @pytest.mark.parametrize("name", [one for one in vars(probes) if one.startswith("probe_")])
        def test_probe(name):
            getattr(probes, name)()
            ops.steady(1.0)
    """
    library(tmp_path, tests, **{"kern/probes.py": PROBES})
    status, results = verify("--pytest", "--compile-only", "--env", NEW, cwd=tmp_path)
    problems = [test["message"] for test in results[NEW]["tests"] if test["status"] != "ok"]
    assert (problems, len(results[NEW]["tests"]), status) == ([], 8, 0)


def test_only_an_error_that_depends_on_values_is_excused(tmp_path):
    code = """
        def view(x): return x.view(7, -1)
        def split(x, counts): return x.split(counts.tolist())
        def positive(x):
            assert (x > 0).all()
    """
    tests = """
        import torch
        from kern import code

        def ones(*shape): return torch.ones(shape, device="cuda")
        def test_wrong_view(): code.view(ones(1024, 1024))
        def test_truly_negative(): code.positive(-ones(1024, 1024))
        def test_too_large_to_compute(): code.positive(ones(1 << 14, 1 << 14))
        def test_counts_of_a_kernel():
            ops.steady(1.0)
            code.split(ones(4), torch.empty(2, dtype=torch.int32, device="cuda"))
        def test_saves():
            torch.save(ones(2), "third_party/golden.pt")
    """
    library(tmp_path, tests, **{"kern/code.py": code, "third_party/golden.pt": "true values"})
    _, results = verify("--pytest", "--compile-only", "--env", NEW, cwd=tmp_path)
    assert statuses_of(results[NEW]) == {
        "test_wrong_view": "error",
        "test_truly_negative": "error",
        "test_too_large_to_compute": "unavailable",
        "test_counts_of_a_kernel": "unavailable",
        "test_saves": "ok",
    }
    assert (tmp_path / "third_party/golden.pt").read_bytes() == b"true values"


def test_common_idioms_keep_up_the_pretence(tmp_path):
    library(tmp_path, IDIOMS, **{"kern/gpu.py": TORCH_KERNEL})
    status, results = verify("--pytest", "--compile-only", "--arch", "sm_90a", *BOTH, cwd=tmp_path)
    for result in results.values():
        problems = [test["message"] for test in result["tests"] if test["status"] != "ok"]
        assert (problems, len(result["tests"])) == ([], 9)
    assert status == 0


def test_generated_methods_are_sampled_like_parameter_sets(tmp_path):
    tests = """
        import itertools
        import unittest

        import torch
        from parameterized import parameterized
        from torch.testing._internal import common_utils

        @common_utils.instantiate_parametrized_tests
        class Grid(unittest.TestCase):
            @parameterized.expand(itertools.product(range(3), range(4)))
            def test_expanded(self, size, factor):
                ops.steady(float(size), factor)

            @common_utils.parametrize("size", range(3))
            @common_utils.parametrize("factor", range(5))
            def test_torch(self, size, factor):
                ops.steady(float(size), factor)
    """
    options = ["--pytest", "--compile-only", "--with", "parameterized", "--with", "expecttest"]
    status, results = verify(*options, "--env", NEW, cwd=library(tmp_path, tests))
    assert (status, results[NEW]["collected"]) == (0, 27), results[NEW]["message"]
    assert (len(results[NEW]["tests"]), len(results[NEW]["kernels"])) == (4 + 5, 5)


def test_tests_believe_in_the_chosen_gpu(tmp_path):
    library(tmp_path, TESTS, **{"kern/gpu.py": TORCH_KERNEL})
    options = ["--pytest", "--compile-only", "--arch", "sm_90a,sm_100a"]
    status, results = verify(*options, *BOTH, cwd=tmp_path)
    for compiled in (one for result in results.values() for one in result["architectures"]):
        problems = [test["message"] for test in compiled["tests"] if test["status"] != "ok"]
        assert (problems, len(compiled["tests"]), len(compiled["kernels"])) == ([], 5, 4)
    assert status == 0


def test_torch_tensors_are_read_after_each_launch(tmp_path):
    tests = """
        import torch

        def test_partly_written():
            torch.frombuffer(bytearray(os.urandom(4096)), dtype=torch.float32).clone()
            ops.scale(from_dlpack(torch.empty(1024)), 2.0)

        def test_dynamo_still_knows_empty():
            def make(x):
                return torch.empty_like(x).copy_(x) + x.new_empty(2).fill_(1)

            compiled = torch.compile(make, backend="aot_eager", fullgraph=True)
            ops.scale(from_dlpack(compiled(torch.ones(2))), 2.0)

        def test_differs():
            tensor = torch.ones(2)
            given = from_dlpack(tensor, enable_tvm_ffi=True)
            compiled = ops.cute.compile(ops.scale, given, 1.0, options="--enable-tvm-ffi")
            compiled(tensor, 2.0 + IS_NEW)
    """
    options = ["--pytest", "--with", "apache-tvm-ffi"]
    _, results = verify(*options, *BOTH, cwd=library(tmp_path, tests))
    assert statuses_of(results[NEW]) == {
        "test_partly_written": "ok",
        "test_dynamo_still_knows_empty": "ok",
        "test_differs": "differs",
    }


def test_a_wrapper_tensor_is_read_or_refused(tmp_path):
    cases = """
        import cutlass
        import torch
        from torch.testing._internal.two_tensor import TwoTensor

        def case():
            odd = torch.full((2, 2), float(cutlass.__version__ == "4.9.0"))
            return [TwoTensor(torch.ones(2, 2), odd), odd.to_sparse()]

        class Opaque(torch.Tensor):
            __torch_dispatch__ = classmethod(lambda *_: NotImplemented)

        def opaque():
            return torch.Tensor._make_wrapper_subclass(Opaque, (2,))
    """
    library(tmp_path, **{"cases.py": cases})
    _, results = verify("cases.py:case", *BOTH, cwd=tmp_path)
    names = [one["output"] for one in results[NEW]["differences"]]
    assert names == ["output[0].b", "output[1].to_dense()"]
    status, results = verify("cases.py:opaque", *BOTH, cwd=tmp_path)
    assert status == 2 and "Opaque" in results[OLD]["message"]


def test_the_examples_for_a_gpu_compile_as_a_suite():
    options = ["--pytest", "--compile-only", "--arch", "sm_90a"]
    status, results = verify(*options, *BOTH, cwd=ROOT / "corpus/verify")
    assert status == 0 and all(len(result["kernels"]) >= 2 for result in results.values())


def test_a_newer_release_makes_flash_attention_spill(tmp_path):
    """The figures are those that `cuobjdump --dump-resource-usage` gives for the same cubins."""
    case = """
        import torch
        from flash_attn.cute import flash_attn_func

        def forward():
            shape = (2, 8192, 16, 128)
            q = torch.randn(shape, dtype=torch.bfloat16, device="cuda")
            flash_attn_func(q, q.clone(), q.clone())
    """
    write(tmp_path, {"case.py": case, "requirements.txt": "flash-attn-4==4.0.0b19\nquack-kernels"})
    environments = ["--env", "4.5.2/cu13/0.5.0,4.6.2/cu13/0.6.4"]
    options = ["--compile-only", "--arch", "sm_100a", "--deny-spills"]
    status, results = verify("case.py:forward", *environments, *options, cwd=tmp_path)
    kernels = [kernel for result in results.values() for kernel in result["kernels"]]
    figures = [(one["registers"], one["stack_bytes"], one["instructions"]) for one in kernels]
    assert (status, figures) == (1, [(128, 0, 3520), (128, 112, 3664)])

"""Skips the launches that are not the DSL's: Triton's, and those of CUDA extensions."""

import functools
import inspect
import mmap
import sys
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .. import activity
from ..loading import after_import
from ..report import Request
from .hardware import Gpu
from .patching import always

# Their extensions hold no launch that is not dealt with elsewhere, and some are large to search.
KNOWN_PACKAGES = {"cuda", "cutlass", "numpy", "scipy", "torch", "triton", "tvm_ffi"}
# Every extension that nvcc compiled registers its kernels with this function.
NVCC_MARK = b"__cudaRegisterFatBinary"


def install(gpu: Gpu, request: Request) -> None:
    after_import("triton.testing", skip_benchmarks)
    after_import("triton", lambda: skip_triton(gpu))
    after_import("torch.utils.cpp_extension", skip_building)
    if request.suite and request.suite.is_sampled:
        after_import("quack.autotuner", sample_configurations)
    execute = ExtensionFileLoader.exec_module

    def execute_and_skip(loader: ExtensionFileLoader, module: ModuleType) -> None:
        execute(loader, module)
        if loader.name.split(".")[0] not in KNOWN_PACKAGES and holds_kernels(loader.path):
            for name, function in inspect.getmembers(module, inspect.isbuiltin):
                setattr(module, name, skipping_on_gpu(function))

    ExtensionFileLoader.exec_module = execute_and_skip  # type: ignore[method-assign, assignment]


def skip_triton(gpu: Gpu) -> None:
    triton = sys.modules["triton"]

    def first_configuration(tuner: Any, *_: object, **__: object) -> None:
        tuner.best_config = tuner.configs[0]
        activity.skip()

    def unkeyed(
        tuner: Any, fn: Any, arg_names: Any, configs: Any, key: Any, *rest: Any, **more: Any
    ) -> None:
        """Newer Tritons refuse keys that older ones ignored, and Triton is not what is verified."""
        initialise(
            tuner, fn, arg_names, configs, [one for one in key if one in arg_names], *rest, **more
        )

    autotuner = triton.runtime.autotuner.Autotuner
    initialise, autotuner.__init__ = autotuner.__init__, unkeyed
    triton.runtime.jit.JITFunction.run, autotuner.run = activity.skip, first_configuration
    sizes = {
        "max_shared_mem": gpu.shared_kib << 10,
        "multiprocessor_count": gpu.multiprocessors,
        "max_num_regs": 65536,
        "warpSize": 32,
    }
    target = sys.modules["triton.backends.compiler"].GPUTarget("cuda", gpu.number, 32)
    stand_in = SimpleNamespace(
        get_current_target=always(target),
        get_current_device=always(0),
        get_current_stream=always(0),
        get_benchmarker=always(run_once),
        get_active_torch_device=lambda: sys.modules["torch"].device("cuda", 0),
        get_device_interface=lambda: sys.modules["torch"].cuda,
        utils=SimpleNamespace(get_device_properties=always(sizes)),
    )
    triton.runtime.driver.set_active(stand_in)


def skip_benchmarks() -> None:
    testing: Any = sys.modules["triton.testing"]
    testing.do_bench = testing.do_bench_cudagraph = run_once


def run_once(
    fn: Callable[[], object], *_: object, quantiles: list[float] | None = None, **__: object
) -> float | list[float]:
    """Stands for a benchmark, and reports a millisecond."""
    fn()
    activity.skip()
    return [1.0] * len(quantiles) if quantiles and len(quantiles) > 1 else 1.0


def sample_configurations() -> None:
    """quack's autotuner would compile dozens of configurations for each test."""
    tuner = sys.modules["quack.autotuner"].Autotuner
    if prune := getattr(tuner, "prune_configs", None):
        tuner.prune_configs = lambda *arguments: prune(*arguments)[:1]


def skip_building() -> None:
    """An extension that is built at run time would need nvcc, only to be skipped."""
    builder = sys.modules["torch.utils.cpp_extension"]

    def skipping(build: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(build)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            given = inspect.signature(build).bind(*arguments, **keywords).arguments
            has_cuda = given.get("cuda_sources") or ".cu'" in repr(given.get("sources"))
            return UnbuiltExtension() if has_cuda else build(*arguments, **keywords)

        return wrapper

    for name in ("load", "load_inline"):
        setattr(builder, name, skipping(getattr(builder, name)))


class UnbuiltExtension:
    def __getattr__(self, name: str) -> Callable[..., None]:
        if name.startswith("__"):
            raise AttributeError(name)
        return skip_call


def holds_kernels(file: str) -> bool:
    with Path(file).open("rb") as binary:
        return mmap.mmap(binary.fileno(), 0, access=mmap.ACCESS_READ).find(NVCC_MARK) >= 0


def skipping_on_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        is_on_gpu = any(getattr(one, "is_cuda", False) for one in (*arguments, *keywords.values()))
        return (skip_call if is_on_gpu else function)(*arguments, **keywords)

    return wrapper


def skip_call(*_: object, **__: object) -> None:
    activity.skip()
    activity.current.has_lost_result = True

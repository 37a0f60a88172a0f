"""Answers what code asks of the driver, through cuda-bindings or the DSL's `HardwareInfo`.

A function that is not replaced here fails for want of a driver, and the test is then unavailable.
"""

import ctypes
import mmap
import sys
from typing import Any

from .. import activity
from ..loading import after_import
from .hardware import Gpu
from .patching import set_answers

# The driver's and the runtime's numbers for the properties of a device.
ATTRIBUTES = {
    1: "max_threads_per_block",
    8: "shared_memory_per_block",
    10: "warp_size",
    12: "regs_per_multiprocessor",
    13: "clock_rate",
    16: "multi_processor_count",
    36: "memory_clock_rate",
    37: "memory_bus_width",
    38: "L2_cache_size",
    39: "max_threads_per_multi_processor",
    75: "major",
    76: "minor",
    81: "shared_memory_per_multiprocessor",
    82: "regs_per_multiprocessor",
    97: "shared_memory_per_block_optin",
}
# These return nothing but a status. Each name is that of the driver's and the runtime's function.
SILENT = (
    "StreamSynchronize",
    "StreamDestroy",
    "StreamWaitEvent",
    "EventRecord",
    "EventSynchronize",
    "EventDestroy",
    "StreamBeginCapture",
    "GraphLaunch",
    "GraphDestroy",
    "GraphExecDestroy",
)


def install(gpu: Gpu) -> None:
    after_import("cuda.bindings.driver", lambda: answer_for_driver(gpu))
    after_import("cuda.bindings.runtime", lambda: answer_for_runtime(gpu))
    after_import("cutlass.utils.hardware_info", lambda: answer_for_hardware_info(gpu))


def answer_for_driver(gpu: Gpu) -> None:
    driver: Any = sys.modules["cuda.bindings.driver"]
    ok, device, context = driver.CUresult.CUDA_SUCCESS, driver.CUdevice(0), driver.CUcontext(1)
    silent = ("Init", "CtxSetCurrent", "CtxPushCurrent", "CtxSynchronize", "CtxDestroy", "MemFree")
    set_answers(driver, {f"cu{name}": (ok,) for name in (*silent, "DevicePrimaryCtxRelease")})
    results = {
        "cuDriverGetVersion": driver.CUDA_VERSION,
        "cuDeviceGet": device,
        "cuCtxGetDevice": device,
        "cuDeviceGetCount": 1,
        "cuDeviceGetName": gpu.name.encode(),
        "cuDeviceTotalMem": gpu.memory_gib << 30,
        "cuCtxCreate": context,
        "cuCtxGetCurrent": context,
        "cuCtxPopCurrent": context,
        "cuDevicePrimaryCtxRetain": context,
        "cuStreamCreate": driver.CUstream(0),
        "cuStreamGetCtx": context,
        "cuStreamIsCapturing": driver.CUstreamCaptureStatus(0),
        "cuEventCreate": driver.CUevent(0),
    }
    set_answers(driver, {name: (ok, result) for name, result in results.items()})
    driver.cuDeviceGetAttribute = lambda attribute, _: (ok, attribute_of(gpu, attribute))
    driver.cuMemAlloc = lambda size: (ok, driver.CUdeviceptr(allocate(size)))
    answer_for_both(driver, "cu", ok)


def answer_for_runtime(gpu: Gpu) -> None:
    runtime: Any = sys.modules["cuda.bindings.runtime"]
    ok = runtime.cudaError_t.cudaSuccess
    silent = ("SetDevice", "DeviceSynchronize", "GetLastError", "Free")
    set_answers(runtime, {f"cuda{name}": (ok,) for name in silent})
    results = {
        "cudaGetDevice": 0,
        "cudaGetDeviceCount": 1,
        "cudaStreamCreate": runtime.cudaStream_t(0),
        "cudaEventCreate": runtime.cudaEvent_t(0),
        "cudaStreamEndCapture": runtime.cudaGraph_t(1),
        "cudaGraphInstantiate": runtime.cudaGraphExec_t(1),
    }
    set_answers(runtime, {name: (ok, result) for name, result in results.items()})
    runtime.cudaDeviceGetAttribute = lambda attribute, _: (ok, attribute_of(gpu, attribute))
    # The DSL's benchmark refuses a graph that has fewer nodes than it made calls.
    set_answers(runtime, {"cudaGraphGetNodes": (ok, [], 1 << 20)})
    runtime.cudaMalloc = lambda size: (ok, allocate(size))
    answer_for_both(runtime, "cuda", ok)


def answer_for_both(module: Any, prefix: str, ok: object) -> None:
    def skipped(*_: object, **__: object) -> tuple[object]:
        activity.skip()
        return (ok,)

    set_answers(module, {f"{prefix}{name}": (ok,) for name in SILENT})
    set_answers(module, {f"{prefix}EventElapsedTime": (ok, 1.0)})
    for name in dir(module):
        is_transfer = name.startswith((f"{prefix}Memcpy", f"{prefix}Memset"))
        if is_transfer and not isinstance(getattr(module, name), type):
            setattr(module, name, skipped)


def attribute_of(gpu: Gpu, attribute: Any) -> int:
    return gpu.properties().get(ATTRIBUTES.get(int(getattr(attribute, "value", attribute)), ""), 0)


allocations: list[mmap.mmap] = []


def allocate(size: int) -> int:
    """The address of memory that takes no room until it is written."""
    allocations.append(mmap.mmap(-1, max(size, 1)))
    return ctypes.addressof(ctypes.c_char.from_buffer(allocations[-1]))


def answer_for_hardware_info(gpu: Gpu) -> None:
    """It would compile a kernel of its own and load it, to ask how many clusters fit."""
    hardware = sys.modules["cutlass.utils.hardware_info"].HardwareInfo

    def max_active_clusters(_: object, cluster_size: int, *__: object, **___: object) -> int:
        if not 1 <= cluster_size <= 32:
            raise ValueError(f"Cluster size must be between 1 and 32, {cluster_size} is not")
        return gpu.multiprocessors // cluster_size

    answers = {
        "__init__": None,
        "get_device_multiprocessor_count": gpu.multiprocessors,
        "get_l2_cache_size_in_bytes": gpu.l2_mib << 20,
    }
    set_answers(hardware, answers)
    hardware.get_max_active_clusters = max_active_clusters

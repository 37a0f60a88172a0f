"""Gives `torch.cuda` the answers of a machine with one GPU."""

import contextlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from .. import activity
from .hardware import Gpu
from .patching import always, set_answers

torch: Any = sys.modules["torch"]
GPU = torch.device("cuda", 0)


class Event(torch.Event):  # type: ignore[misc]
    cuda_event = 0

    def __new__(cls, *_: object, **__: object) -> Any:
        return super().__new__(cls, device="cpu")

    __init__ = record = wait = synchronize = always(None)
    query = always(True)
    # Long, so that a benchmark which fills some time with launches needs few.
    elapsed_time = always(1000.0)


class Stream(torch.Stream):  # type: ignore[misc]
    cuda_stream = priority = device_index = 0
    device = GPU

    def __new__(cls, *_: object, **__: object) -> Any:
        return super().__new__(cls, device="cpu")

    __init__ = synchronize = wait_event = wait_stream = __exit__ = always(None)
    query = always(True)
    priority_range = always((0, -5))
    __cuda_stream__ = always((0, 0))

    def __enter__(self) -> "Stream":
        return self

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


class Graph:
    """Its capture runs the code, which is what compiles the kernels."""

    is_capturing = False
    __init__ = reset = instantiate = register_generator_state = enable_debug_mode = always(None)
    pool = always((0, 0))
    replay = activity.skip

    def capture_begin(self, *_: object, **__: object) -> None:
        Graph.is_capturing = True

    def capture_end(self) -> None:
        Graph.is_capturing = False


@contextlib.contextmanager
def capture(cuda_graph: Graph, *_: object, **__: object) -> Iterator[None]:
    cuda_graph.capture_begin()
    try:
        yield
    finally:
        cuda_graph.capture_end()


class GpuGenerator(torch.Generator):  # type: ignore[misc]
    device = GPU
    offset = 0

    def get_offset(self) -> int:
        return self.offset

    def set_offset(self, offset: int) -> "GpuGenerator":
        self.offset = offset
        return self


class HostGenerator(type):
    """Makes a generator of the host, whichever device is asked for."""

    real = torch.Generator

    def __call__(cls, device: Any = "cpu") -> Any:
        return GpuGenerator() if torch.device(device).type == "cuda" else cls.real()

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.real)


def install(gpu: Gpu) -> None:
    stream, memory = Stream(), gpu.memory_gib << 30
    names = {"name": gpu.name, "gcnArchName": gpu.name, "uuid": "GPU-0"}
    zeros = ("is_integrated", "is_multi_gpu_board", "pci_bus_id", "pci_device_id", "pci_domain_id")
    properties = SimpleNamespace(**names, **dict.fromkeys(zeros, 0), **gpu.properties())
    usage = ("memory_allocated", "memory_reserved", "max_memory_allocated", "max_memory_reserved")
    actions = ("synchronize", "empty_cache", "reset_peak_memory_stats", "set_stream")
    common = {
        "is_available": True,
        "device_count": 1,
        "current_stream": stream,
        **dict.fromkeys(usage, 0),
        **dict.fromkeys(actions),
    }
    silent = ("init", "_lazy_init", "set_device", "ipc_collect", "set_sync_debug_mode", "_sleep")
    silent_on_memory = ("reset_accumulated_memory_stats", "set_per_process_memory_fraction")
    answers = {
        "_lazy_call": None,
        "current_device": 0,
        "_exchange_device": 0,
        "_maybe_exchange_device": 0,
        "default_stream": stream,
        "stream": contextlib.nullcontext(),
        "get_device_capability": gpu.capability,
        "get_device_name": gpu.name,
        "get_device_properties": properties,
        "get_sync_debug_mode": 0,
        "is_bf16_supported": True,
        "is_tf32_supported": True,
        "mem_get_info": (memory, memory),
        "memory_stats": defaultdict(int),
        "memory_stats_as_nested_dict": {},
        "memory_summary": "",
        "memory_snapshot": [],
        "MemPool": SimpleNamespace(id=(0, 0)),
        "use_mem_pool": contextlib.nullcontext(),
        "graph_pool_handle": (0, 0),
        "get_rng_state": torch.get_rng_state(),
        "get_rng_state_all": [torch.get_rng_state()],
        **dict.fromkeys((*silent, *silent_on_memory, "set_rng_state", "set_rng_state_all")),
    }
    cuda = torch.cuda
    replace({name: always(answer) for name, answer in (common | answers).items()})
    replace(
        {
            "Stream": Stream,
            "ExternalStream": Stream,
            "Event": Event,
            "CUDAGraph": Graph,
            "graph": capture,
            "is_current_stream_capturing": lambda: Graph.is_capturing,
            "make_graphed_callables": lambda callables, *_, **__: callables,
            "default_generators": (GpuGenerator(),),
        }
    )
    # torch's submodules have their own name for this, and must go on leaving the driver alone.
    set_answers(cuda, {"is_initialized": True})
    set_answers(cuda.profiler, dict.fromkeys(("start", "stop")))
    set_answers(cuda.nvtx, dict.fromkeys(("range_push", "range_pop", "mark")))
    if hasattr(torch, "accelerator"):
        set_answers(torch.accelerator, common | {"current_device_index": 0})
        devices = {"set_device_index": None, "device_index": contextlib.nullcontext()}
        set_answers(torch.accelerator, devices | {"current_accelerator": torch.device("cuda")})
    native = {"_cuda_getDevice": 0, "_cuda_getCurrentRawStream": 0}
    set_answers(torch._C, native | {"_cuda_getCurrentStream": (0, 0, 1)})
    torch.Stream, torch.Event = Stream, Event
    torch.Generator = HostGenerator("Generator", (), {})


def replace(replacements: dict[str, Any]) -> None:
    """Each is also replaced where it is defined, since torch and its users call it from there."""
    cuda = torch.cuda
    for name, replacement in replacements.items():
        setattr(cuda, name, replacement)
        for module in (cuda.graphs, cuda.memory, cuda.random, cuda.streams):
            if hasattr(module, name):
                setattr(module, name, replacement)

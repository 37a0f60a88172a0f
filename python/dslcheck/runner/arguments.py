"""Reads the tensors that a launch was given, once it has run."""

import dataclasses
import functools
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import activity, driver, outputs
from .report import Request

# The attribute in which one of the DSL's tensors carries the tensor that it was made from.
SOURCE = "_dslcheck_source"
# A suite's tensors could fill a disk. Beyond these sizes only a digest is kept, which shows that
# two tensors differ, but not where.
LARGEST_KEPT, MOST_KEPT = 4 << 20, 512 << 20


class ArgumentReader:
    def __init__(self, request: Request) -> None:
        self.folder = Path(request.outputs)
        self.room = MOST_KEPT

    def remember_sources(self, tensor_class: Any) -> None:
        initialise = tensor_class.__init__

        @functools.wraps(initialise)
        def wrapper(self: Any, tensor: Any, *arguments: Any, **keywords: Any) -> None:
            initialise(self, tensor, *arguments, **keywords)
            setattr(self, SOURCE, tensor)

        tensor_class.__init__ = wrapper

    def read(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if is_capturing_graph() or is_benchmarking():
            return
        driver.synchronize()
        found = activity.current.outputs
        launch = f"launch {activity.current.readings + 1}"
        activity.current.readings += 1
        for place, argument in [*enumerate(arguments, 1), *keywords.items()]:
            for name, tensor in tensors_in(f"{launch}, argument {place}", argument):
                array = outputs.read(name, tensor)
                is_kept = len(array.data) <= min(LARGEST_KEPT, self.room)
                self.room -= len(array.data) if is_kept else 0
                found.append(outputs.store(name, array, self.folder if is_kept else None))


def tensors_in(name: str, value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, type):
        return
    value = getattr(value, "__dict__", {}).get(SOURCE, value)
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors_in(f"{name}[{key!r}]", item)
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from tensors_in(f"{name}[{index}]", item)
    elif hasattr(type(value), "__dlpack__"):
        yield from outputs.flatten(name, value)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from tensors_in(f"{name}.{field.name}", getattr(value, field.name, None))


def is_capturing_graph() -> bool:
    """Nothing has run yet then, and waiting for the GPU would end the capture."""
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def is_benchmarking() -> bool:
    """An autotuner launches as often as fits in some time, so no two runs would match."""
    names = (frame.f_code.co_name for frame, _ in traceback.walk_stack(None))
    return any(name.lstrip("_").startswith(("bench", "do_bench")) for name in names)

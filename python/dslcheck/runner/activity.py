"""What the running case or test has done with the DSL so far."""

import time
from dataclasses import dataclass, field
from types import CodeType

from .report import Compiled, Failure, Kernel, Output, Unavailable


@dataclass
class Activity:
    started: float = field(default_factory=time.time)
    compiled: list[Compiled] = field(default_factory=list)
    # Those that it compiled or launched. A library may have compiled one for an earlier test.
    kernels: list[Kernel] = field(default_factory=list)
    launches: int = 0
    # The files through which it reached the DSL, and those of the functions that were traced.
    files: set[str] = field(default_factory=set)
    # How many launches had their tensors read, and those tensors as each launch left them.
    readings: int = 0
    outputs: list[Output] = field(default_factory=list)
    # What tracing or compiling has raised, whether or not it was caught.
    errors: list[Exception] = field(default_factory=list)
    # The first error of the library or the DSL that ended a thread.
    thread_error: Exception | None = None
    # Some work was left undone, so the values that follow mean nothing.
    has_skipped: bool = False
    # What test code has last caught, until more work is left undone.
    just_caught: BaseException | None = None
    # Since work was left undone, Python has read a value from the GPU, other than to compare it.
    has_read: bool = False
    # The functions that were running when a value was read that stands for a large operator's.
    readers_of_made_up: set[CodeType] = field(default_factory=set)
    # It is a second try, in which larger operators get real values; and whether one is called for.
    computes_more: bool = False
    needs_second_try: bool = False
    # A skipped call into an extension returned `None` in place of its result.
    has_lost_result: bool = False
    # It started another Python, which does not believe in the GPU.
    has_child: bool = False
    ignored: list[Failure] = field(default_factory=list)
    refusal: Unavailable | None = None
    loads_foreign_kernel: bool = False

    def add_kernels(self, kernels: list[Kernel]) -> None:
        self.kernels += [kernel for kernel in kernels if kernel not in self.kernels]


current = Activity()


def begin() -> Activity:
    global current
    current = Activity()
    return current


def begin_second_try() -> Activity:
    """The first try's compiles stand, since the library may have kept their results."""
    global current
    current = Activity(compiled=current.compiled, kernels=current.kernels, files=current.files)
    current.computes_more = True
    return current


def skip(*_: object, **__: object) -> None:
    """Stands for any work that only a GPU could do."""
    current.has_skipped, current.just_caught = True, None


def refuse(why: str) -> None:
    """The refusal is also kept, since a thread or a bare `except` may lose the exception."""
    current.refusal = Unavailable(why)
    raise current.refusal

"""What the running case or test has done with the DSL so far."""

from dataclasses import dataclass, field

from .report import Compiled, Failure, Kernel, Output, Unavailable


@dataclass
class Activity:
    compiled: list[Compiled] = field(default_factory=list)
    # Those that it compiled or launched. A library may have compiled one for an earlier test.
    kernels: list[Kernel] = field(default_factory=list)
    launches: int = 0
    # How many launches had their tensors read, and those tensors as each launch left them.
    readings: int = 0
    outputs: list[Output] = field(default_factory=list)
    # What tracing or compiling has raised, whether or not it was caught.
    errors: list[Exception] = field(default_factory=list)
    # Some work was left undone, so the values that follow mean nothing.
    has_skipped: bool = False
    # A skipped call into an extension returned `None` in place of its result.
    has_lost_result: bool = False
    # It started another Python, which does not believe in the GPU.
    has_child: bool = False
    ignored: list[Failure] = field(default_factory=list)
    refusal: Unavailable | None = None

    def add_kernels(self, kernels: list[Kernel]) -> None:
        self.kernels += [kernel for kernel in kernels if kernel not in self.kernels]


current = Activity()


def begin() -> Activity:
    global current
    current = Activity()
    return current


def skip(*_: object, **__: object) -> None:
    """Stands for any work that only a GPU could do."""
    current.has_skipped = True


def refuse(why: str) -> None:
    """The refusal is also kept, since a thread or a bare `except` may lose the exception."""
    current.refusal = Unavailable(why)
    raise current.refusal

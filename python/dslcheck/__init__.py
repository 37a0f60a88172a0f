"""Checks CuTe DSL kernels against every release that their requirements allow.

Each function gives what the command of its name does, as frozen objects. None holds the GIL while
it works, and Ctrl-C interrupts it.
"""

from dslcheck._native import VERSION

__version__ = VERSION
__all__ = [
    "Advice",
    "ArgumentError",
    "Binary",
    "Build",
    "Environment",
    "Era",
    "Error",
    "FileError",
    "Finding",
    "History",
    "ImageFinding",
    "Kernel",
    "Outcome",
    "Pin",
    "Place",
    "Repair",
    "Report",
    "Run",
    "Story",
    "Target",
    "UnknownNameError",
    "Verification",
    "WheelReport",
    "check",
    "compat",
    "has_kernel_image",
    "history",
    "verify",
    "wheel",
]

# The command imports this package too. `typing`, `dataclasses` and `json` would take longer to
# load than a small check takes to run, so the interface is loaded on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from dslcheck._check import Advice, Environment, Finding, Pin, Repair, Report, check, compat
    from dslcheck._errors import ArgumentError, Error, FileError, UnknownNameError
    from dslcheck._history import Build, Era, History, Place, Story, history
    from dslcheck._verify import Kernel, Outcome, Run, Verification, verify
    from dslcheck._wheel import Binary, ImageFinding, Target, WheelReport, has_kernel_image, wheel
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'dslcheck' has no attribute {name!r}")
        from dslcheck import _check, _errors, _history, _verify, _wheel

        homes = (_check, _errors, _history, _verify, _wheel)
        return next(vars(home)[name] for home in homes if name in vars(home))

    def __dir__() -> list[str]:
        return sorted([*__all__, "__version__"])

"""Stands for a compiled function that must not be launched, or cannot be."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .report import Unavailable


class HeldBack:
    def __init__(self, get_compiled: Callable[[], Any], instead: Callable[[], None]) -> None:
        self._get_compiled = get_compiled
        self._instead = instead

    def __call__(self, *_: object, **__: object) -> None:
        self._instead()

    run_compiled_program = __call__

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """`isinstance` believes this, and the DSL's benchmark takes only compiled functions."""
        module = sys.modules["cutlass.base_dsl.jit_executor"]
        return getattr(module, "JitCompiledFunction", module.JitExecutor)

    def to(self, *_: object, **__: object) -> "HeldBack":
        return self

    def seal_specialization(self, *_: object) -> None:
        """The DSL calls this after each compile, to prepare checks that only a launch makes."""

    def __getattr__(self, name: str) -> Any:
        compiled = self._get_compiled()
        if compiled is None and not name.startswith("__"):
            raise Unavailable(f"on this release, a compiled function has no `{name}` without a GPU")
        return getattr(compiled, name)


def deferred(dsl: Any, module: Any, build: Callable[[], Any]) -> Callable[[], Any]:
    """Puts off a compile until its result is asked for, as by `export_to_c`. Most never are."""
    # The DSL resets its options and its list of kernels when the traced call returns.
    state = {name: copy_of(value) for name, value in vars(dsl).items()}

    @functools.cache
    def build_now() -> Any:
        present = dict(vars(dsl))
        vars(dsl).update(state)
        try:
            with module.context, module.operation.location:
                return build()
        finally:
            vars(dsl).update(present)

    return build_now


def copy_of(value: object) -> object:
    return value.copy() if isinstance(value, (dict, list)) else value

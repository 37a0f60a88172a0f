"""Wraps functions of the `torch` module."""

import contextlib
from collections.abc import Callable
from typing import Any


def wrap(torch: Any, name: str, wrapping: Callable[[Callable[..., Any]], Any]) -> None:
    setattr(torch, name, wrapper := wrapping(getattr(torch, name)))
    # TorchScript, where there is one, knows operators by identity, and would compile the wrapper.
    with contextlib.suppress(AttributeError):
        torch.jit._builtins._register_builtin(wrapper, f"aten::{name}")

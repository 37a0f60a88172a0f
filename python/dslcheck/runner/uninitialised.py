"""Makes `empty` tensors start as zeros, so that memory which nothing wrote is equal in all runs.

torch can fill them itself, but only in its deterministic mode, in which libraries choose other
kernels.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from . import torch_functions
from .loading import after_import


def zero_on_import() -> None:
    after_import("torch", zero_torch)
    after_import("numpy", zero_numpy)


def zero_torch() -> None:
    torch = sys.modules["torch"]

    def clear(tensor: Any) -> None:
        is_dense = type(tensor) is torch.Tensor and tensor.layout == torch.strided
        if is_dense and not tensor.is_meta and not torch.compiler.is_compiling():
            tensor.untyped_storage().fill_(0)

    for name in ("empty", "empty_like", "empty_strided", "empty_permuted"):
        torch_functions.wrap(torch, name, lambda allocate: clearing(allocate, clear))
    for name in ("new_empty", "new_empty_strided"):
        setattr(torch.Tensor, name, clearing(getattr(torch.Tensor, name), clear))


def zero_numpy() -> None:
    numpy = sys.modules["numpy"]

    def clear(array: Any) -> None:
        if type(array) is numpy.ndarray and not array.dtype.hasobject:
            array[...] = numpy.zeros((), array.dtype)

    for name in ("empty", "empty_like"):
        setattr(numpy, name, clearing(getattr(numpy, name), clear))


def clearing(allocate: Callable[..., Any], clear: Callable[[Any], None]) -> Callable[..., Any]:
    @functools.wraps(allocate)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        clear(made := allocate(*arguments, **keywords))
        return made

    return wrapper

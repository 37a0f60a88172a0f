"""What is pretended about a host tensor. The marks are on its storage, so that views share them."""

import sys
from typing import Any

torch: Any = sys.modules["torch"]
functorch: Any = torch._C._functorch

ON_GPU, PINNED = "_dslcheck_on_gpu", "_dslcheck_pinned"
# It holds the zeros of a skipped operator, or was computed from them.
MADE_UP = "_dslcheck_made_up"


def is_wrapper(tensor: Any) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def has_plain_storage(tensor: Any) -> bool:
    return not is_wrapper(tensor) and bool(torch._C._has_storage(tensor))


def storage_of(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def bearer(tensor: Any) -> Any:
    """What carries the marks. A sparse tensor has no storage, and carries them itself."""
    while functorch.is_functorch_wrapped_tensor(tensor):
        tensor = functorch.get_unwrapped(tensor)
    if is_wrapper(tensor):
        return None
    return storage_of(tensor) if torch._C._has_storage(tensor) else tensor


def has_mark(tensor: Any, name: str) -> bool:
    return getattr(bearer(tensor), name, False)


def mark(tensor: Any, name: str, value: bool = True) -> Any:
    if (marked := bearer(tensor)) is not None and not tensor.is_meta:
        setattr(marked, name, value)
    return tensor


def is_on_gpu(tensor: Any) -> bool:
    return has_mark(tensor, ON_GPU)


def place(tensor: Any, on_gpu: bool) -> Any:
    return mark(tensor, ON_GPU, on_gpu)

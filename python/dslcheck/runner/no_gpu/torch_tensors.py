"""Makes the marked host tensors say that they are on the GPU, and moves tensors there and back."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from .. import dlpack, torch_functions
from .patching import always
from .torch_cuda import GPU
from .torch_operators import (
    MARK,
    OnHost,
    align,
    aligned_copy,
    is_faking,
    is_on_gpu,
    is_wrapper,
    place,
)

torch: Any = sys.modules["torch"]
Tensor: Any = torch.Tensor
# The C class, whose attributes still tell the truth.
Real: Any = torch._C.TensorBase
DLPACK_CUDA = 2


def install() -> None:
    Tensor.device = property(device_of)
    Tensor.is_cuda = property(lambda tensor: tensor.device.type == "cuda")
    Tensor.is_cpu = property(lambda tensor: tensor.device.type == "cpu")
    Tensor.get_device = lambda tensor: 0 if tensor.is_cuda else -1
    Tensor.to = to
    Tensor.cuda = lambda tensor, *_, **__: to(tensor, GPU)
    Tensor.cpu = lambda tensor, *_, **__: to(tensor, "cpu")
    Tensor.type_as = lambda tensor, other: to(tensor, other)
    Tensor.pin_memory = lambda tensor, *_, **__: tensor.clone()
    Tensor.record_stream = always(None)
    Tensor.__deepcopy__ = keeping_device(Tensor.__deepcopy__)
    Tensor.new_tensor = from_data(Real.new_tensor)
    for name in ("tensor", "as_tensor", "asarray"):
        torch_functions.wrap(torch, name, from_data)
    # The lowest number is asked first.
    torch.serialization.register_package(0, saved_location, restored_storage)
    export_as_cuda()

    # A mode holds for one thread. This way of entering it leaves torch's global flags alone.
    enter = functools.partial(torch._C._push_on_torch_dispatch_stack, OnHost())
    enter()
    start_thread = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_in_mode(thread: threading.Thread) -> None:
        enter()
        start_thread(thread)

    threading.Thread._bootstrap_inner = start_in_mode  # type: ignore[attr-defined]


def device_of(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        return GPU if is_on_gpu(tensor) else Real.device.__get__(tensor)


def to(tensor: Any, *arguments: Any, copy: bool = False, **keywords: Any) -> Any:
    if is_wrapper(tensor):
        return Real.to(tensor, *arguments, copy=copy, **keywords)
    if arguments and isinstance(arguments[0], Tensor):
        arguments = (arguments[0].device, arguments[0].dtype, *arguments[1:])
    device, dtype, _, memory_format = torch._C._nn._parse_to(*arguments, **keywords)
    if device is not None and (device.type not in ("cpu", "cuda") or tensor.is_meta):
        return Real.to(tensor, *arguments, copy=copy, **keywords)
    is_moved = device is not None and (device.type == "cuda") != is_on_gpu(tensor)
    layout = {"memory_format": memory_format} if memory_format else {}
    if not is_moved:
        return Real.to(tensor, dtype=dtype or tensor.dtype, copy=copy, **layout)
    was_on_gpu = is_on_gpu(tensor)
    if was_on_gpu:
        result = place(Real.to(tensor, dtype=dtype or tensor.dtype, copy=True, **layout), False)
    else:
        result = torch.ops.aten._to_copy(tensor, dtype=dtype, device=GPU, **layout)
    if result.grad_fn:
        # Autograd saw no move, so it would not move the gradient back.
        back = GPU if was_on_gpu else "cpu"
        result.grad_fn.register_hook(
            lambda gradients, _: tuple(one if one is None else to(one, back) for one in gradients)
        )
    return result


def saved_location(storage: Any) -> str | None:
    return str(GPU) if getattr(storage, MARK, False) else None


def restored_storage(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    restored = aligned_copy(storage)
    setattr(restored, MARK, True)
    return restored


def from_data(make: Callable[..., Any]) -> Callable[..., Any]:
    """These functions copy to the device by themselves, where no dispatch mode can see it."""

    @functools.wraps(make)
    def wrapper(*arguments: Any, device: Any = None, **keywords: Any) -> Any:
        sources = [one for one in arguments[:1] if isinstance(one, Tensor)]
        if device is None:
            device = sources[0].device if sources else default_device()
        if torch.device(device).type != "cuda" or is_faking():
            return make(*arguments, device=device, **keywords)
        needs_gradient = keywords.pop("requires_grad", False)
        moved = to(make(*arguments, device="cpu", **keywords), GPU)
        return moved.requires_grad_() if needs_gradient else moved

    return wrapper


def default_device() -> Any:
    """`torch.get_default_device` would ask by calling `torch.tensor`, which calls this."""
    modes = torch.overrides._get_current_function_mode_stack()
    devices = [mode.device for mode in modes if type(mode).__name__ == "DeviceContext"]
    return devices[-1] if devices else "cpu"


def keeping_device(copy: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(tensor: Any, memo: object) -> Any:
        copied = copy(tensor, memo)
        if is_on_gpu(tensor):
            with torch.no_grad():
                align(copied)
            place(copied, True)
        return copied

    return wrapper


def export_as_cuda() -> None:
    """The DSL reads a tensor's device from DLPack, and gives its address space accordingly."""
    export, exported_device = Tensor.__dlpack__, Tensor.__dlpack_device__

    def export_marked(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        if not is_on_gpu(tensor):
            return export(tensor, *arguments, **keywords)
        if tensor.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        capsule = torch._C._to_dlpack(tensor)
        dlpack.tensor_in(capsule).device_type = DLPACK_CUDA
        return capsule

    Tensor.__dlpack__ = export_marked
    Tensor.__dlpack_device__ = lambda tensor: (
        (DLPACK_CUDA, 0) if is_on_gpu(tensor) else exported_device(tensor)
    )
    for name in ("__dlpack_c_exchange_api__", "__c_dlpack_exchange_api__"):
        if name in vars(Tensor):
            delattr(Tensor, name)

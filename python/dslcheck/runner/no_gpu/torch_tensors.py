"""Makes the marked host tensors say that they are on the GPU, and moves tensors there and back."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from .. import torch_functions
from .errors import note_read
from .patching import always
from .torch_cuda import GPU
from .torch_marks import MADE_UP, ON_GPU, PINNED, has_mark, is_on_gpu, is_wrapper, mark, place
from .torch_operators import OnHost, align, is_faking

torch: Any = sys.modules["torch"]
Tensor: Any = torch.Tensor
# The C class, whose attributes still tell the truth.
Real: Any = torch._C.TensorBase


def install() -> None:
    Tensor.device = property(device_of)
    Tensor.is_cuda = property(lambda tensor: tensor.device.type == "cuda")
    Tensor.is_cpu = property(lambda tensor: tensor.device.type == "cpu")
    Tensor.get_device = lambda tensor: 0 if tensor.is_cuda else -1
    Tensor.to = to
    Tensor.cuda = lambda tensor, *_, **__: to(tensor, GPU)
    Tensor.cpu = lambda tensor, *_, **__: to(tensor, "cpu")
    Tensor.type_as = lambda tensor, other: to(tensor, other)
    Tensor.pin_memory = lambda tensor, *_, **__: mark(tensor.clone(), PINNED)
    Tensor.is_pinned = lambda tensor, *_, **__: has_mark(tensor, PINNED)
    Tensor.type, Tensor.new, Tensor.tolist = type_of, new, to_list
    torch.UntypedStorage.device = property(device_of_storage)
    torch.UntypedStorage.is_cuda = property(lambda storage: getattr(storage, ON_GPU, False))
    Tensor.record_stream = always(None)
    Tensor.__deepcopy__ = keeping_device(Tensor.__deepcopy__)
    Tensor.new_tensor = from_data(Real.new_tensor)
    for name in ("tensor", "as_tensor", "asarray"):
        torch_functions.wrap(torch, name, from_data)
    for name in ("empty", "full", "ones", "rand", "randint", "randn", "zeros"):
        torch_functions.wrap(torch, f"{name}_like", MakingLike)
    for name in ("new_empty", "new_empty_strided", "new_full", "new_ones", "new_zeros"):
        setattr(Tensor, name, on_asked_device(getattr(Real, name)))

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
        note_read(has_mark(tensor, MADE_UP))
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


def type_of(tensor: Any, dtype: Any = None, *arguments: Any, **keywords: Any) -> Any:
    """The old names of types, such as `torch.cuda.HalfTensor`, hold the device too."""
    if dtype is None:
        name = Real.type(tensor)
        return name.replace("torch.", "torch.cuda.") if is_on_gpu(tensor) else name
    if isinstance(dtype, torch.dtype):
        return Real.type(tensor, dtype, *arguments, **keywords)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    converted = Real.type(tensor, name.replace(".cuda.", "."), *arguments, **keywords)
    return to(converted, GPU if ".cuda." in name else "cpu")


def new(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
    if not is_on_gpu(tensor):
        return Real.new(tensor, *arguments, **keywords)
    return to(Real.new(tensor, *arguments), GPU)


def to_list(tensor: Any) -> Any:
    if is_on_gpu(tensor):
        note_read(has_mark(tensor, MADE_UP))
    return Real.tolist(tensor)


def device_of_storage(storage: Any) -> Any:
    """torch's own code is told the truth, since it would allocate on that device."""
    caller = sys._getframe(1).f_globals.get("__name__", "")
    is_pretended = getattr(storage, ON_GPU, False) and not caller.startswith("torch.")
    return GPU if is_pretended else torch._C.StorageBase.device.__get__(storage)


class MakingLike:
    """Wraps a function such as `zeros_like`, whose `device="cpu"` the operators cannot honour.

    torch's own C++ code passes that too, where it means the device of the other tensor.
    """

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make, self.make_on_device = make, on_asked_device(make)
        functools.update_wrapper(self, make)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.make_on_device(*arguments, **keywords)

    # Subclasses of tensors look the real function up in tables that were keyed by this one.
    def __eq__(self, other: object) -> bool:
        return other is self or other is self.make

    def __hash__(self) -> int:
        return hash(self.make)


def on_asked_device(make: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(make)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        made, device = make(*arguments, **keywords), keywords.get("device")
        is_for_host = device is not None and torch.device(device).type == "cpu"
        return place(made, False) if is_for_host else made

    return wrapper


def from_data(make: Callable[..., Any]) -> Callable[..., Any]:
    """These functions copy to the device by themselves, where no dispatch mode can see it."""

    @functools.wraps(make)
    def wrapper(*arguments: Any, device: Any = None, **keywords: Any) -> Any:
        sources = [one for one in arguments[:1] if isinstance(one, Tensor)]
        if device is None:
            device = sources[0].device if sources else default_device()
        if is_faking():
            return make(*arguments, device=device, **keywords)
        if torch.device(device).type != "cuda":
            is_pinned = keywords.pop("pin_memory", False)
            made = to(make(*arguments, device=device, **keywords), device)
            return mark(made, PINNED) if is_pinned else made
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

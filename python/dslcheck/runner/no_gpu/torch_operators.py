"""Runs torch's operators on CUDA tensors that live in host memory.

A tensor counts as being on the GPU when its storage carries a mark, so views share their base's
device. Small tensors get real values, since libraries read sequence lengths and the like. Large
ones are left as zeros that take no memory, since a test's reference result would take a CPU
minutes to compute, and nothing can be compared with it.
"""

import functools
import math
import mmap
import re
import sys
from typing import Any

from .. import activity

torch: Any = sys.modules["torch"]
pytree: Any = sys.modules["torch.utils._pytree"]
DispatchMode: Any = sys.modules["torch.utils._python_dispatch"].TorchDispatchMode

MARK = "_dslcheck_on_gpu"
# From this many elements, an operator on data is skipped. A product costs more for each element.
LARGE, LARGE_FOR_PRODUCTS = 1 << 20, 1 << 14
# From this many, so is one on integers, which could be indexes or lengths.
LARGE_FOR_INTEGERS = 1 << 24
ALIGNMENT = 512
PRODUCT = re.compile(r"mm(_|$)|convolution|attention")
INTEGERS = (torch.int16, torch.int32, torch.int64)
# These give a tensor's memory another shape, though their schemas do not say so.
KEEPS_STORAGE = ("_unsafe_view", "set_", "resize_", "_reshape_alias")
# The dispatch key of a custom operator that names no device.
ANY_DEVICE = "CompositeExplicitAutograd"
# Lets a mapping be larger than the machine's memory. Python names it only from 3.13.
MAP_NORESERVE = 0x4000


def is_wrapper(tensor: Any) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def has_plain_storage(tensor: Any) -> bool:
    return not is_wrapper(tensor) and bool(torch._C._has_storage(tensor))


def is_on_gpu(tensor: Any) -> bool:
    return has_plain_storage(tensor) and getattr(storage_of(tensor), MARK, False)


def place(tensor: Any, on_gpu: bool) -> Any:
    if has_plain_storage(tensor) and not tensor.is_meta:
        setattr(storage_of(tensor), MARK, on_gpu)
    return tensor


def storage_of(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def is_faking() -> bool:
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def tensors_in(value: object) -> list[Any]:
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


class OnHost(DispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first operator would import dynamo, which takes seconds."""
        return False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if is_faking() or not isinstance(op, torch._ops.OpOverload):
            return op(*args, **kwargs)
        inputs = tensors_in((*args, *kwargs.values()))
        if any(map(is_wrapper, inputs)):
            # A wrapper tensor takes the operator apart, and its parts come back here.
            return NotImplemented
        if is_composite(op) and any(map(is_on_gpu, inputs)):
            # Autograd usually takes these apart, but not in inference mode or in a custom operator.
            # Left whole, `contiguous` and `reshape` would pass for views even when they copy.
            with self:
                return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)

        device = kwargs.get("device")
        is_asked = device is not None and device.type == "cuda"
        if is_asked:
            kwargs["device"] = torch.device("cpu")
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        # Autograd makes zero gradients on the device that it believes its tensors to be on.
        is_gradient = not inputs and torch._C._current_graph_task_id() != -1
        is_meta = device is not None and device.type == "meta"
        if is_meta or not (is_asked or is_gradient or any(map(is_on_gpu, inputs))):
            return self.on_host(op, args, kwargs)

        if op.namespace not in ("aten", "prims"):
            return self.custom(op, args, kwargs)
        return placed(op, run_or_skip(op, args, kwargs, inputs))

    def on_host(self, op: Any, args: Any, kwargs: Any) -> Any:
        if op.namespace in ("aten", "prims") or not has_python_kernel(op, ANY_DEVICE):
            return op(*args, **kwargs)
        return self.call_kernel(op, "CPU", args, kwargs)

    def custom(self, op: Any, args: Any, kwargs: Any) -> Any:
        if has_python_kernel(op, "CUDA"):
            return self.call_kernel(op, "CUDA", args, kwargs)
        if has_python_kernel(op, ANY_DEVICE):
            return self.call_kernel(op, "CPU", args, kwargs)
        return placed(op, run_or_skip(op, args, kwargs, []))

    def call_kernel(self, op: Any, key: str, args: Any, kwargs: Any) -> Any:
        """torch leaves this mode while it handles an operator, but the kernel's code needs it."""
        keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
        with self:
            return op.redispatch(keys, *args, **kwargs)


@functools.cache
def is_composite(op: Any) -> bool:
    """Whether it is nothing but calls of other operators."""
    if not torch._C._dispatch_has_kernel(op.name()):
        return False
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    own_kernels = ("CPU", "CUDA", ANY_DEVICE)
    return has_kernel("CompositeImplicitAutograd") and not any(map(has_kernel, own_kernels))


def has_python_kernel(op: Any, key: str) -> bool:
    return f"{op.namespace}/{op.name().split('::')[1]}/{key}" in torch.library._impls


def placed(op: Any, result: Any) -> Any:
    # Copying to the host leaves the target there, and so does taking a view of it.
    if not op.is_view and op is not torch.ops.aten.copy_.default:
        for tensor in filter(has_plain_storage, tensors_in(result)):
            if not is_on_gpu(tensor) and not op._schema.is_mutable:
                align(tensor)
            place(tensor, True)
    return result


def align(tensor: Any) -> None:
    """Moves a new tensor to an address such as CUDA gives. Kernels count on that alignment."""
    storage = storage_of(tensor)
    if storage.data_ptr() % ALIGNMENT and tensor.layout == torch.strided:
        tensor.set_(aligned_copy(storage), tensor.storage_offset(), tensor.shape, tensor.stride())


def aligned_copy(storage: Any) -> Any:
    room = torch.UntypedStorage(storage.nbytes() + ALIGNMENT)
    start = -room.data_ptr() % ALIGNMENT
    return room[start : start + storage.nbytes()].copy_(storage)


def run_or_skip(op: Any, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
    name = op.overloadpacket.__name__
    size = largest_size(args, inputs)
    is_large = size >= (LARGE_FOR_PRODUCTS if PRODUCT.search(name) else LARGE)
    changes_layout = op.is_view or torch.Tag.inplace_view in op.tags or name in KEEPS_STORAGE
    if is_large and not changes_layout and (shapes := shapes_of(op, args, kwargs)) is not None:
        results = tensors_in(shapes)
        has_integers = any(one.dtype in INTEGERS for one in results)
        is_mask = all(one.dtype in (torch.bool, *INTEGERS) for one in [*inputs, *results])
        if results and (size >= LARGE_FOR_INTEGERS or not (has_integers or is_mask)):
            return skipped(op, args, kwargs, shapes)
    try:
        result = op(*args, **kwargs)
    except (RuntimeError, IndexError):
        # The CPU lacks the operator or the type, or a skipped kernel left its indexes unset.
        if (shapes := shapes_of(op, args, kwargs)) is None and op._schema.returns:
            if op.namespace != "aten":
                activity.refuse(f"it needs a GPU for the operator {op.name()}")
            raise
        return skipped(op, args, kwargs, shapes)
    if "empty" in name and has_plain_storage(result):
        storage_of(result).fill_(0)
    return result


def largest_size(args: Any, inputs: list[Any]) -> int:
    """The elements of the largest input, or of the shape that a factory is given."""
    shapes = [one for one in args if isinstance(one, list) and all(type(n) is int for n in one)]
    return max([0, *(one.numel() for one in inputs), *map(math.prod, shapes[:1])])


def shapes_of(op: Any, args: Any, kwargs: Any) -> Any:
    """The operator's result as meta tensors, or `None` if that depends on values."""

    def without_values(tensor: Any) -> Any:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    try:
        args, kwargs = pytree.tree_map_only(torch.Tensor, without_values, (args, kwargs))
        if any(one.name == "device" and one.kwarg_only for one in op._schema.arguments):
            kwargs["device"] = torch.device("meta")
        return op(*args, **kwargs)
    except Exception:
        return None


def skipped(op: Any, args: Any, kwargs: Any, shapes: Any) -> Any:
    if "empty" not in op.overloadpacket.__name__:
        activity.skip()
    schema = op._schema
    if not any(result.alias_info for result in schema.returns):
        return pytree.tree_map_only(torch.Tensor, zeros, shapes)
    # An operator that works in place returns the arguments that it would have written.
    given = dict(zip((one.name for one in schema.arguments), args, strict=False)) | kwargs
    written = [given[one.name] for one in schema.arguments if one.alias_info]
    for tensor, like in zip(tensors_in(written), tensors_in(shapes), strict=False):
        if tensor.shape != like.shape:
            tensor.set_(zeros(like))
    return written[0] if len(schema.returns) == 1 else tuple(written)


def zeros(like: Any) -> Any:
    size = like.untyped_storage().nbytes()
    if size < LARGE:
        memory = torch.zeros(size, dtype=torch.uint8)
    else:
        # The system backs a page only once it is written.
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | MAP_NORESERVE)
        memory = torch.frombuffer(pages, dtype=torch.uint8)
    tensor = torch.empty(0, dtype=like.dtype)
    return tensor.set_(memory.untyped_storage(), like.storage_offset(), like.shape, like.stride())

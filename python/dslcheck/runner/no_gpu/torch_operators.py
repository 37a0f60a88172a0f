"""Runs torch's operators on CUDA tensors that live in host memory.

Small tensors get real values, since libraries read sequence lengths and the like. Large ones are
left as zeros that take no memory, since a test's reference result would take a CPU minutes to
compute, and nothing can be compared with it. If the library reads such zeros and then fails, the
test gets a second try, in which more is computed.
"""

import functools
import math
import mmap
import re
import sys
from typing import Any

from .. import activity
from .errors import note_read
from .torch_marks import (
    MADE_UP,
    PINNED,
    has_mark,
    has_plain_storage,
    is_on_gpu,
    is_wrapper,
    mark,
    place,
    storage_of,
)

torch: Any = sys.modules["torch"]
pytree: Any = sys.modules["torch.utils._pytree"]
DispatchMode: Any = sys.modules["torch.utils._python_dispatch"].TorchDispatchMode

# From this many elements, an operator on data is skipped. A product costs more for each element.
LARGE, LARGE_FOR_PRODUCTS = 1 << 20, 1 << 14
# From this many, so is one on integers, which could be indexes or lengths.
LARGE_FOR_INTEGERS = 1 << 24
# On a second try, operators with up to this many are computed.
SECOND_TRY, SECOND_TRY_FOR_PRODUCTS = 1 << 24, 1 << 22
ALIGNMENT = 512
# With these, a tensor's values reach Python, as a number or as the shape of the result.
READING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
PRODUCT = re.compile(r"mm(_|$)|convolution|attention")
INTEGERS = (torch.int16, torch.int32, torch.int64)
# These give a tensor's memory another shape, though their schemas do not say so.
KEEPS_STORAGE = ("_unsafe_view", "set_", "resize_", "_reshape_alias")
# The dispatch key of a custom operator that names no device.
ANY_DEVICE = "CompositeExplicitAutograd"
# Lets a mapping be larger than the machine's memory. Python names it only from 3.13.
MAP_NORESERVE = 0x4000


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
        is_builtin = op.namespace in ("aten", "prims")
        is_asked = any(map(is_cuda_device, [device] if is_builtin else [*args, *kwargs.values()]))
        # Autograd makes zero gradients on the device that it believes its tensors to be on.
        is_gradient = not inputs and torch._C._current_graph_task_id() != -1
        is_meta = is_builtin and device is not None and device.type == "meta"
        if is_builtin and kwargs.get("pin_memory"):
            return mark(op(*args, **kwargs | {"pin_memory": False}), PINNED)
        if is_meta or not (is_asked or is_gradient or any(map(is_on_gpu, inputs))):
            return self.on_host(op, args, kwargs)
        if not is_builtin:
            return self.custom(op, args, kwargs)
        return on_gpu(op, args, kwargs, inputs)

    def on_host(self, op: Any, args: Any, kwargs: Any) -> Any:
        if op.namespace in ("aten", "prims") or not has_python_kernel(op, ANY_DEVICE):
            return op(*args, **kwargs)
        return self.call_kernel(op, "CPU", args, kwargs)

    def custom(self, op: Any, args: Any, kwargs: Any) -> Any:
        if has_python_kernel(op, "CUDA"):
            return self.call_kernel(op, "CUDA", args, kwargs)
        if has_python_kernel(op, ANY_DEVICE):
            return self.call_kernel(op, "CPU", args, kwargs)
        return on_gpu(op, args, kwargs, [])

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


def is_cuda_device(value: object) -> bool:
    return isinstance(value, torch.device) and value.type == "cuda"


def on_gpu(op: Any, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
    if is_cuda_device(kwargs.get("device")):
        kwargs["device"] = torch.device("cpu")
    is_made_up = any(has_mark(one, MADE_UP) for one in inputs) and not ignores_values(op)
    if is_reading(op, inputs):
        note_read(is_made_up)
    if op is torch.ops.aten.resize_.default:
        make_room(args[0], math.prod(args[1]))
    # An operator that writes in place may also give its output new memory.
    may_move = op._schema.is_mutable and op.overloadpacket is not torch.ops.aten.set_
    addresses = [address_of(one) for one in inputs] if may_move else []

    result = run_or_skip(op, args, kwargs, inputs)
    if op.is_view:
        return result
    for tensor in tensors_in(result):
        # Copying to the host leaves the target there.
        if op is not torch.ops.aten.copy_.default:
            is_new = not op._schema.is_mutable and not is_on_gpu(tensor)
            if is_new or (may_move and address_of(tensor) not in addresses):
                align(tensor)
            place(tensor, True)
        if is_made_up:
            mark(tensor, MADE_UP)
    return result


def ignores_values(op: Any) -> bool:
    name: str = op.overloadpacket.__name__
    return name.startswith("new_") or name.endswith("_like")


def is_reading(op: Any, inputs: list[Any]) -> bool:
    # Indexing has that tag for the sake of masks.
    if op.overloadpacket is torch.ops.aten.index:
        return any(index.dtype == torch.bool for index in inputs[1:])
    return not READING.isdisjoint(op.tags)


def address_of(tensor: Any) -> int:
    return int(storage_of(tensor).data_ptr()) if has_plain_storage(tensor) else 0


def make_room(tensor: Any, elements: int) -> None:
    """An aligned storage is a part of a larger one, and torch cannot make it grow."""
    size = (tensor.storage_offset() + elements) * tensor.element_size()
    if size > storage_of(tensor).nbytes():
        move_to(tensor, aligned_copy(storage_of(tensor), size))


def align(tensor: Any) -> None:
    """Moves a new tensor to an address such as CUDA gives. Kernels count on that alignment."""
    if tensor.layout == torch.strided and address_of(tensor) % ALIGNMENT:
        move_to(tensor, aligned_copy(storage_of(tensor)))


def move_to(tensor: Any, storage: Any) -> None:
    vars(storage).update(vars(storage_of(tensor)))
    # A tracer such as `make_fx` must not see this.
    with torch._C._DisableTorchDispatch():
        tensor.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def aligned_copy(storage: Any, size: int | None = None) -> Any:
    size = size or storage.nbytes()
    with torch._C._DisableTorchDispatch():
        room = torch.UntypedStorage(size + ALIGNMENT)
        start = -room.data_ptr() % ALIGNMENT
        room[start : start + storage.nbytes()].copy_(storage)
        return room[start : start + size]


def run_or_skip(op: Any, args: Any, kwargs: Any, inputs: list[Any]) -> Any:
    name = op.overloadpacket.__name__
    size = largest_size(args, inputs)
    is_product = PRODUCT.search(name)
    is_large = size >= (LARGE_FOR_PRODUCTS if is_product else LARGE)
    changes_layout = op.is_view or torch.Tag.inplace_view in op.tags or name in KEEPS_STORAGE
    if is_large and not changes_layout and (shapes := shapes_of(op, args, kwargs)) is not None:
        results = tensors_in(shapes)
        has_integers = any(one.dtype in INTEGERS for one in results)
        is_mask = all(one.dtype in (torch.bool, *INTEGERS) for one in [*inputs, *results])
        is_cheap = size < LARGE_FOR_INTEGERS and (has_integers or is_mask)
        if results and not is_cheap and not is_affordable_now(size, results, bool(is_product)):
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


def is_affordable_now(size: int, results: list[Any], is_product: bool) -> bool:
    limit = SECOND_TRY_FOR_PRODUCTS if is_product else SECOND_TRY
    is_small = size <= limit and all(result.numel() <= SECOND_TRY for result in results)
    return activity.current.computes_more and is_small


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
    result = stand_in(op, args, kwargs, shapes)
    if "empty" not in op.overloadpacket.__name__:
        activity.skip()
        for tensor in tensors_in(result):
            mark(tensor, MADE_UP)
    return result


def stand_in(op: Any, args: Any, kwargs: Any, shapes: Any) -> Any:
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

"""Keeps a tensor's device when it leaves torch, through DLPack or a file, and comes back."""

import contextlib
import sys
from typing import Any

from .. import dlpack
from .torch_cuda import GPU
from .torch_marks import ON_GPU, is_on_gpu, place
from .torch_operators import aligned_copy

torch: Any = sys.modules["torch"]
Tensor: Any = torch.Tensor
DLPACK_HOST, DLPACK_CUDA = 1, 2


def install() -> None:
    # The lowest number is asked first.
    torch.serialization.register_package(0, saved_location, restored_storage)
    export_as_cuda()
    import_from_cuda()


def saved_location(storage: Any) -> str | None:
    return str(GPU) if getattr(storage, ON_GPU, False) else None


def restored_storage(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    restored = aligned_copy(storage)
    setattr(restored, ON_GPU, True)
    return restored


def export_as_cuda() -> None:
    """The DSL reads a tensor's device from DLPack, and gives its address space accordingly."""
    export, exported_device = Tensor.__dlpack__, Tensor.__dlpack_device__

    def to_dlpack(tensor: Any, **keywords: Any) -> Any:
        capsule = torch._C._to_dlpack(tensor, **keywords)
        if is_on_gpu(tensor):
            dlpack.tensor_in(capsule).device_type = DLPACK_CUDA
        return capsule

    def export_marked(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        if not is_on_gpu(tensor):
            return export(tensor, *arguments, **keywords)
        if tensor.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        return to_dlpack(tensor)

    torch.to_dlpack = torch.utils.dlpack.to_dlpack = to_dlpack
    Tensor.__dlpack__ = export_marked
    Tensor.__dlpack_device__ = lambda tensor: (
        (DLPACK_CUDA, 0) if is_on_gpu(tensor) else exported_device(tensor)
    )
    for name in ("__dlpack_c_exchange_api__", "__c_dlpack_exchange_api__"):
        if name in vars(Tensor):
            delattr(Tensor, name)


def import_from_cuda() -> None:
    convert = torch._C._from_dlpack

    def from_dlpack(capsule: Any) -> Any:
        was_on_gpu = False
        # A capsule of the newer kind has another name, and none of ours is of that kind.
        with contextlib.suppress(ValueError):
            if was_on_gpu := (described := dlpack.tensor_in(capsule)).device_type == DLPACK_CUDA:
                described.device_type = DLPACK_HOST
        return place(convert(capsule), was_on_gpu)

    torch._C._from_dlpack = from_dlpack

"""Saves what a case returned: for each array its type, its shape and its elements' bytes."""

import ctypes
import hashlib
import os
import struct
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import dlpack
from .dlpack import Array
from .report import Output, Unavailable


def save(returned: object, folder: Path) -> list[Output]:
    outputs: dict[str, Output] = {}
    for name, value in flatten("output", returned):
        if name in outputs:
            raise Unavailable(f"two keys of a returned dict are both written {name}")
        outputs[name] = store(name, read(name, value), folder)
    return list(outputs.values())


def store(name: str, array: Array, folder: Path | None) -> Output:
    """With no folder, only the digest of the bytes is kept."""
    digest = hashlib.sha256(array.data).hexdigest()
    # Named by content, so that equal outputs of many environments take the room of one.
    if folder and not (file := folder / digest).exists():
        draft = folder / f"{digest}.{os.getpid()}"
        draft.write_bytes(array.data)
        draft.replace(file)
    return Output(name, array.dtype, array.shape, digest)


def flatten(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from flatten(f"{name}[{key!r}]", item)
    elif isinstance(value, Sequence) and not isinstance(value, (str, bytes, bytearray)):
        for index, item in enumerate(value):
            yield from flatten(f"{name}[{index}]", item)
    elif parts := wrapped_tensors(value):
        for attribute, item in parts.items():
            yield from flatten(f"{name}.{attribute}", item)
    elif value is not None:
        yield name, value


def wrapped_tensors(value: Any) -> dict[str, object]:
    """The tensors that hold the values of a torch tensor which has no dense memory of its own."""
    torch = sys.modules.get("torch")
    if not torch or not isinstance(value, torch.Tensor):
        return {}
    if hasattr(value, "__tensor_flatten__"):
        parts = {name: getattr(value, name) for name in value.__tensor_flatten__()[0]}
        return {name: part for name, part in parts.items() if isinstance(part, torch.Tensor)}
    if value.is_nested:
        return {f"unbind()[{index}]": part for index, part in enumerate(value.unbind())}
    if value.is_quantized:
        return {"int_repr()": value.int_repr(), "dequantize()": value.dequantize()}
    return {} if value.layout == torch.strided else {"to_dense()": value.to_dense()}


def read(name: str, value: Any) -> Array:
    """The elements in row-major order and little-endian, whatever the strides."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and isinstance(value, torch.Tensor):
        return read_torch(name, torch, value)
    if numpy and hasattr(value, "mask") and isinstance(value, numpy.ndarray):
        raise Unavailable(f"{name} is a masked array; return its `filled()` and its `mask`")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        return read_numpy(name, numpy.asarray(value))
    if hasattr(value, "__dlpack__"):
        return dlpack.read(name, value)
    if isinstance(value, (bytes, bytearray)):
        return Array("uint8", [len(value)], bytes(value))
    if isinstance(value, bool):
        return Array("bool", [], bytes([value]))
    if isinstance(value, float):
        return Array("float64", [], struct.pack("<d", value))
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return Array("int64", [], struct.pack("<q", value))
    kind = type(value).__name__
    raise Unavailable(f"{name} is of type {kind}; return a torch, numpy or DLPack tensor")


def read_torch(name: str, torch: Any, tensor: Any) -> Array:
    if tensor.is_meta or hasattr(tensor, "fake_mode"):
        raise Unavailable(f"{name} is a fake or meta tensor, which has no values")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        kind = type(tensor).__name__
        raise Unavailable(f"{name} is a {kind}, which does not say what tensors hold its values")
    dtype, shape = str(tensor.dtype).removeprefix("torch."), list(tensor.shape)
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    # Copied as integers, since a copy of floats may replace a NaN's payload.
    integers = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    bits = tensor.view(integers[tensor.element_size()]).cpu().contiguous()
    return Array(
        dtype, shape, dlpack.host_bytes(bits.data_ptr(), bits.numel() * bits.element_size())
    )


def read_numpy(name: str, array: Any) -> Array:
    dtype = array.dtype
    is_padded = dtype.char in "gG" and dtype.itemsize > ctypes.sizeof(ctypes.c_double)
    if dtype.hasobject or dtype.names or dtype.kind in "SUT" or is_padded:
        raise Unavailable(f"{name} has the type {dtype}, whose bytes are not just its values")
    if dtype.byteorder == ">":
        array = array.byteswap()
    return Array(dtype.name, list(array.shape), array.tobytes())

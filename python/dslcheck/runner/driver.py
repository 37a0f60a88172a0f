"""The CUDA driver, reached through ctypes so that it needs neither torch nor a DSL release."""

import contextlib
import ctypes
import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

COMPUTE_CAPABILITY_MAJOR = 75
COMPUTE_CAPABILITY_MINOR = 76
NO_DEVICE = 100
NO_GPU = "there is no GPU"


class DriverError(RuntimeError):
    pass


@functools.cache
def start() -> ctypes.CDLL | str:
    """The driver, or else why it cannot be used.

    Starting it fixes which GPUs are visible, so nothing calls this before a GPU is needed.
    """
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return NO_GPU
    status = driver.cuInit(0)
    if status == 0:
        return driver
    if status == NO_DEVICE:
        return NO_GPU
    return f"the NVIDIA driver does not start (cuInit: {status_name(driver, status)})"


def library() -> ctypes.CDLL | None:
    """The driver, if there is one and it has a GPU to offer."""
    return None if isinstance(driver := start(), str) else driver


def obstacle() -> str | None:
    """Why no kernel can be launched here."""
    return why if isinstance(why := start(), str) else None


def status_name(driver: ctypes.CDLL, status: int) -> str:
    name = ctypes.c_char_p()
    driver.cuGetErrorName(status, ctypes.byref(name))
    return f"{name.value.decode()}, error {status}" if name.value else f"error {status}"


def call(function: str, *arguments: object) -> None:
    driver = library()
    if driver is None:
        raise DriverError("found no NVIDIA driver")
    if status := getattr(driver, function)(*arguments):
        raise DriverError(f"{function}: {status_name(driver, status)}")


def number(function: str, *arguments: object) -> int:
    answer = ctypes.c_int()
    call(function, ctypes.byref(answer), *arguments)
    return answer.value


def devices() -> list[int]:
    count = number("cuDeviceGetCount") if library() else 0
    return [number("cuDeviceGet", ordinal) for ordinal in range(count)]


def gpu() -> str | None:
    """Such as `NVIDIA H100 80GB HBM3 (sm_90)`. A machine may have several kinds."""
    names = []
    with contextlib.suppress(DriverError):
        for device in devices():
            name = ctypes.create_string_buffer(256)
            call("cuDeviceGetName", name, len(name), device)
            major = number("cuDeviceGetAttribute", COMPUTE_CAPABILITY_MAJOR, device)
            minor = number("cuDeviceGetAttribute", COMPUTE_CAPABILITY_MINOR, device)
            names.append(f"{name.value.decode(errors='replace')} (sm_{major}{minor})")
    return ", ".join(dict.fromkeys(names)) or None


def version() -> str | None:
    """Such as `580.65.06 (CUDA 13.0)`."""
    if library() is None:
        return None
    major, rest = divmod(number("cuDriverGetVersion"), 1000)
    cuda = f"CUDA {major}.{rest // 10}"
    with contextlib.suppress(OSError):
        text = Path("/proc/driver/nvidia/version").read_text(encoding="utf-8")
        if release := re.search(r"\b\d{3,}\.[\d.]+", text):
            return f"{release[0]} ({cuda})"
    return cuda


def synchronize() -> None:
    """Waits for every stream of every context in use, and raises what a kernel did wrong."""
    if library() is None:
        return
    current = ctypes.c_void_p()
    call("cuCtxGetCurrent", ctypes.byref(current))
    if current.value:
        call("cuCtxSynchronize")
    for device in devices():
        flags, is_active = ctypes.c_uint(), ctypes.c_int()
        call("cuDevicePrimaryCtxGetState", device, ctypes.byref(flags), ctypes.byref(is_active))
        if is_active.value:
            with entered(device):
                call("cuCtxSynchronize")


@contextlib.contextmanager
def entered(device: int) -> Iterator[None]:
    """Works in a device's primary context, and then gives the caller its own context back."""
    own, primary = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuCtxGetCurrent", ctypes.byref(own))
    call("cuDevicePrimaryCtxRetain", ctypes.byref(primary), device)
    call("cuCtxSetCurrent", primary)
    try:
        yield
    finally:
        call("cuCtxSetCurrent", own)


def read(ordinal: int, address: int, size: int) -> bytes:
    buffer = ctypes.create_string_buffer(size)
    with entered(number("cuDeviceGet", ordinal)):
        call("cuMemcpyDtoH_v2", buffer, ctypes.c_uint64(address), ctypes.c_size_t(size))
    return buffer.raw

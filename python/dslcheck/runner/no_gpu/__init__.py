"""Makes code believe in a GPU of the chosen architecture, so that it compiles its kernels.

CUDA tensors live in host memory, the libraries' questions about the GPU get its answers, and
every launch is skipped. The DSL's compiler is the real one throughout.
"""

import importlib
import os

from ..loading import after_import
from ..report import Request
from . import checks, children, cuda_bindings, other_launches, unbuilt
from .hardware import Gpu


def pretend(request: Request) -> None:
    gpu = Gpu.of(request.arch or "")
    os.environ.update(
        # tvm-ffi would otherwise ask torch's C code for a tensor's device.
        TVM_FFI_DISABLE_TORCH_C_DLPACK="1",
        TVM_FFI_SKIP_DLPACK_C_EXCHANGE_API="1",
        TVM_FFI_SKIP_C_DLPACK_EXCHANGE_API="1",
        TORCHDYNAMO_DISABLE="1",
    )
    os.environ.setdefault("FLASH_ATTENTION_NUM_SMS", str(gpu.multiprocessors))

    def pretend_in_torch() -> None:
        # These modules subclass torch's classes, so they can only be loaded after it.
        importlib.import_module(".torch_cuda", __name__).install(gpu)
        for name in ("autocast", "features", "exchange", "tensors"):
            importlib.import_module(f".torch_{name}", __name__).install()

    after_import("torch", pretend_in_torch)
    cuda_bindings.install(gpu)
    other_launches.install(gpu, request)
    unbuilt.install(request)
    checks.install(request)
    children.watch()

"""Stands in for the parts of torch that would reach a GPU without passing through an operator."""

import functools
import sys
from typing import Any

from .. import activity
from ..loading import after_import
from .patching import always

torch: Any = sys.modules["torch"]


def install() -> None:
    torch.compile, torch.library.opcheck = eager, call_operator
    # The host has none of the fused backends that a test may insist on.
    torch._C._set_sdp_use_math = always(None)
    # Fake tensors must not believe in the GPU, or they would start the driver.
    sys.modules["torch._subclasses.fake_tensor"].FakeTensorMode.avoid_device_init = True
    profile_on_host()
    communicate_on_host()
    if "torch.nn.attention.flex_attention" in sys.modules:
        skip_flex_attention()
    else:
        after_import("torch.nn.attention.flex_attention", skip_flex_attention)


def eager(model: Any = None, **_: object) -> Any:
    """Stands for `torch.compile`, whose own kernels would only be skipped."""
    if isinstance(model, torch.nn.Module):
        return OptimizedModule(model)
    return eager if model is None else model


class OptimizedModule(torch.nn.Module):  # type: ignore[misc]
    """As dynamo's, it holds the module as `_orig_mod`, and hands attributes on to it."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self._modules["_orig_mod"] = module
        self.training = module.training

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self._orig_mod(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        module = super().__getattr__("_orig_mod")
        return module if name == "_orig_mod" else getattr(module, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "training":
            object.__setattr__(self, name, value)
        setattr(self._orig_mod, name, value)


def call_operator(op: Any, args: Any, kwargs: Any = None, **_: object) -> dict[str, str]:
    """Stands for `opcheck`, which compares an operator's results with those of its tracing."""
    op(*args, **(kwargs or {}))
    return {}


def profile_on_host() -> None:
    profile = torch.profiler.profile
    initialise = profile.__init__

    @functools.wraps(initialise)
    def wrapper(self: Any, **keywords: Any) -> None:
        initialise(self, **keywords | {"activities": [torch.profiler.ProfilerActivity.CPU]})

    profile.__init__ = wrapper


def communicate_on_host() -> None:
    """NCCL would abort the process, and gloo has the same operations."""
    distributed = torch.distributed
    if not distributed.is_available():
        return
    initialise = distributed.init_process_group

    @functools.wraps(initialise)
    def wrapper(backend: Any = None, *arguments: Any, device_id: Any = None, **more: Any) -> Any:
        is_for_gpu = backend is None or "nccl" in backend
        return initialise("gloo" if is_for_gpu else backend, *arguments, **more)

    distributed.init_process_group = distributed.distributed_c10d.init_process_group = wrapper


def skip_flex_attention() -> None:
    """It is a common reference, and even its eager form traces for the GPU."""
    module: Any = sys.modules["torch.nn.attention.flex_attention"]

    @functools.wraps(module.flex_attention)
    def skipped(query: Any, key: Any, value: Any, *_: object, **options: Any) -> Any:
        activity.skip()
        # Every input has a part in the result, so that each gets a gradient.
        rows = (query.sum(-1) + key.sum() + value.sum()).to(query.dtype) * 0
        out = rows.unsqueeze(-1).expand(*rows.shape, value.shape[-1]).contiguous()
        if wanted := options.get("return_aux"):
            extras = {
                name: rows.float() if is_on else None for name, is_on in wanted._asdict().items()
            }
            return out, module.AuxOutput(**extras)
        return (out, rows.float()) if options.get("return_lse") else out

    module.flex_attention = skipped

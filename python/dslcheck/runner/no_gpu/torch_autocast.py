"""Gives host tensors the types that autocasting for CUDA would. Kernels are chosen by them."""

import sys
from typing import Any

from .torch_marks import is_on_gpu

torch: Any = sys.modules["torch"]

# CUDA's autocast runs these in float32. The host's leaves them in the type that they are given.
IN_FLOAT32 = {
    *("__pow__", "__rdiv__", "__rpow__", "__rtruediv__", "pow", "reciprocal", "rsqrt"),
    *("acos", "asin", "cosh", "erfinv", "sinh", "softplus", "tan"),
    *("exp", "expm1", "log", "log10", "log1p", "log2", "logsumexp"),
    *("cumprod", "cumsum", "prod", "sum", "log_softmax", "softmax", "softmin"),
    *("group_norm", "layer_norm", "native_layer_norm", "rms_norm", "interpolate"),
    *("linalg_matrix_norm", "linalg_norm", "linalg_vector_norm", "norm", "normalize", "renorm"),
    *("cosine_similarity", "dist", "pdist"),
}


class Widening(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_free = kwargs.get("dtype") is None and kwargs.get("out") is None
        name = getattr(func, "__name__", "")
        if name in IN_FLOAT32 and is_free and torch.is_autocast_enabled():
            args = tuple(map(widened, args))
            kwargs = {key: widened(value) for key, value in kwargs.items()}
        return func(*args, **kwargs)


def widened(value: Any) -> Any:
    is_narrow = isinstance(value, torch.Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if is_narrow and is_on_gpu(value) else value


def install() -> None:
    autocast = torch.amp.autocast
    enter, leave = autocast.__enter__, autocast.__exit__

    def enter_both(self: Any) -> Any:
        if self.device == "cuda":
            self.on_host, self.widening = (
                autocast("cpu", self.fast_dtype, self._enabled),
                Widening(),
            )
            enter(self.on_host)
            if self._enabled:
                self.widening.__enter__()
        return enter(self)

    def leave_both(self: Any, *error: object) -> Any:
        leave(self, *error)
        if self.device == "cuda" and self._enabled:
            self.widening.__exit__(*error)
        return self.device == "cuda" and leave(self.on_host, *error)

    autocast.__enter__, autocast.__exit__ = enter_both, leave_both

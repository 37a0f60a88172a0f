"""Gives the global random generators the same state in every run."""

import functools
import random
import sys
from typing import Any

from .loading import after_import

# They differ, or the case would draw what its module drew as it loaded.
IMPORT_SEED, CALL_SEED = 0, 1


def seed_on_import() -> None:
    random.seed(IMPORT_SEED)
    after_import("numpy.random", lambda: seed_numpy(IMPORT_SEED))
    after_import("torch", lambda: seed_torch(IMPORT_SEED))
    after_import("quack.autotuner", isolate_autotuner)


def isolate_autotuner() -> None:
    """From 0.3.0 quack's autotuner draws numbers as it warms up, which shifts all later inputs."""
    autotuner: Any = sys.modules["quack.autotuner"]
    if (warm_up := getattr(autotuner, "_gpu_warmup", None)) is None:
        return

    @functools.wraps(warm_up)
    def warm_up_apart(*arguments: Any, **keywords: Any) -> Any:
        torch = sys.modules["torch"]
        devices = [torch.cuda.current_device()] if torch.cuda.is_available() else []
        with torch.random.fork_rng(devices):
            return warm_up(*arguments, **keywords)

    autotuner._gpu_warmup = warm_up_apart


def seed_for_call() -> None:
    """One release may draw numbers as it loads where another does not."""
    random.seed(CALL_SEED)
    seed_numpy(CALL_SEED)
    seed_torch(CALL_SEED)


def seed_numpy(seed: int) -> None:
    if module := sys.modules.get("numpy.random"):
        module.seed(seed)


def seed_torch(seed: int) -> None:
    if module := sys.modules.get("torch"):
        module.manual_seed(seed)

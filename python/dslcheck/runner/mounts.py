"""Imports the packages that a build would install under a name other than their folder's.

flash-attn-4 is the folder `flash_attn/cute`. Once installed it has no `flash_attn/__init__.py`
above it, and the one in the repository imports a C extension that it does not need.
"""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any


def install(mounts: dict[str, str]) -> None:
    if mounts:
        sys.meta_path.insert(0, Mounts(mounts))


class Mounts:
    def __init__(self, folders: dict[str, str]) -> None:
        self.folders = folders

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if folder := self.folders.get(name):
            if (init := Path(folder, "__init__.py")).is_file():
                return importlib.util.spec_from_file_location(name, init)
            return self.bare_package(name, [folder], None)
        if not any(mounted.startswith(f"{name}.") for mounted in self.folders):
            return None
        found = PathFinder.find_spec(name, path)
        places = list(found.submodule_search_locations or []) if found else []
        return self.bare_package(name, places, found)

    def bare_package(self, name: str, places: list[str], real: ModuleSpec | None) -> ModuleSpec:
        spec = ModuleSpec(name, self, loader_state=real, is_package=True)  # type: ignore[arg-type]
        spec.submodule_search_locations = places
        return spec

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        """The package's own `__init__.py` runs only once something asks for a name of its."""
        real = module.__spec__.loader_state

        def load_on_demand(name: str) -> object:
            full = f"{module.__name__}.{name}"
            is_module = full in self.folders or PathFinder.find_spec(full, module.__path__)
            is_probe = name.startswith("_") and name != "__version__"
            if is_module or is_probe or name in PYTEST_PROBES:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return getattr(initialised(module, real), name)

        if real and real.origin:
            module.__getattr__ = load_on_demand


# What pytest looks for in every package that holds tests.
PYTEST_PROBES = ("pytestmark", "pytest_plugins")


def initialised(module: ModuleType, real: Any) -> ModuleType:
    del module.__getattr__
    module.__file__ = real.origin
    real.loader.exec_module(module)
    return module

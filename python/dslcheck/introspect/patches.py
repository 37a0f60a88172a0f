"""Notices what importing quack adds to or replaces in the DSL."""

import importlib
import sys
from collections.abc import Iterator

from . import Entry
from .modules import within
from .naming import is_class, is_dunder


class Namespaces:
    """A copy of every module and class namespace of a package."""

    def __init__(self, package: str) -> None:
        importlib.import_module(package)
        modules = [module for name, module in sys.modules.items() if within(name, package)]
        values = (value for module in modules for value in list(vars(module).values()))
        classes = {id(v): v for v in values if is_class(v) and within(v.__module__, package)}
        self.copies = [(owner, dict(vars(owner))) for owner in (*modules, *classes.values())]

    def patched(self) -> Iterator[Entry]:
        for owner, before in self.copies:
            for name, value in vars(owner).items():
                if not is_dunder(name) and callable(value) and before.get(name) is not value:
                    path = name if is_class(owner) else f"{owner.__name__}.{name}"
                    yield f"<patched>:{path}", ("value",)

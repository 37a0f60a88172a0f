"""Gives each module, class and function one key, however many names lead to it."""

import functools
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType, ModuleType

from .modules import Tree, within


def is_class(value: object) -> bool:
    # `isinstance` would believe proxies that forge `__class__`.
    return issubclass(type(value), type)


def is_function(value: object) -> bool:
    kind = type(value)
    return (
        kind is FunctionType
        or issubclass(kind, functools.partial)
        or kind.__name__ in ("_lru_cache_wrapper", "nb_func", "builtin_function_or_method")
    )


def home(value: object) -> str:
    if isinstance(value, functools.partial):
        return home(value.func)
    module = getattr(value, "__module__", None)
    return module if isinstance(module, str) else ""


def declared_key(value: object) -> str | None:
    """The key that `__module__` and `__qualname__` claim, if it really leads to the object."""
    module, qualname = home(value), getattr(value, "__qualname__", "")
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return f"{module}:{qualname}" if found is value else None


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


class Names:
    def __init__(self, tree: Tree, hidden_section: str) -> None:
        self.tree = tree
        self.hidden_section = hidden_section
        self.modules = {id(module): name for name, module in tree.loaded.items()}
        self.keys: dict[int, str] = {}
        self.hidden: dict[str, object] = {}
        """Objects that no name leads to, such as a base class made by a factory."""
        self.paths: dict[int, list[str]] = defaultdict(list)
        self.by_last_name: dict[str, dict[int, object]] = defaultdict(dict)

        found = [pair for name, module in tree.loaded.items() for pair in self.walk(name, module)]
        for key, value in found:
            self.paths[id(value)].append(key.replace(":", "."))
            self.by_last_name[key.replace(":", ".").rpartition(".")[2]][id(value)] = value
        for key, value in found:
            if declared_key(value) == key:
                self.keys[id(value)] = key
        for key, value in sorted(found, key=lambda pair: (-pair[0].count("."), pair[0])):
            if self.owns(value):
                self.keys.setdefault(id(value), key)

    def walk(self, key: str, owner: object) -> Iterator[tuple[str, object]]:
        in_module = isinstance(owner, ModuleType)
        for name, value in list(vars(owner).items()):
            member = f"{key}{':' if in_module else '.'}{name}"
            if is_dunder(name) or not (is_class(value) or (in_module and is_function(value))):
                continue
            yield member, value
            if is_class(value) and declared_key(value) == member:
                yield from self.walk(member, value)

    def owns(self, value: object) -> bool:
        if isinstance(value, functools.partial) and self.tree.dependencies:
            return True
        # Native bindings name their module without its package.
        return within(home(value), self.tree.package) or (
            not self.tree.dependencies and "_cutlass_ir" in home(value)
        )

    def key(self, value: object) -> str | None:
        """The key of a module, class or function of this package or of one that it runs on."""
        if isinstance(value, ModuleType):
            borrowed = value.__name__ if within(value.__name__, *self.tree.dependencies) else None
            return self.modules.get(id(value), borrowed)
        if id(value) in self.keys:
            return self.keys[id(value)]
        if not (is_class(value) or is_function(value)):
            return None
        if within(home(value), *self.tree.dependencies):
            return declared_key(value)
        return self.hide(value) if is_class(value) and self.owns(value) else None

    def hide(self, value: object) -> str:
        """A key that no attribute access can reach."""
        name = getattr(value, "__qualname__", "").replace(".", "/")
        key = f"{self.hidden_section}:{home(value).replace('.', '/')}/{name}"
        while key in self.hidden:
            key += "'"
        self.hidden[key] = value
        self.keys[id(value)] = key
        return key

    def public_path(self, value: object) -> str | None:
        """The dotted name that a user would write."""

        def rank(path: str) -> tuple[bool, bool, bool, int, str]:
            module, _, name = path.rpartition(".")
            # A sibling that only imports the object for its own use does not export it.
            incidental = not f"{home(value)}.".startswith(f"{module}.")
            renamed = name != getattr(value, "__name__", "")
            return "._" in path, renamed, incidental, path.count("."), path

        return min(self.paths.get(id(value), []), key=rank, default=None)

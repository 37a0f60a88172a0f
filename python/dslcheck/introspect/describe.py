"""Turns the modules of a package, and all that they hold, into timeline entries."""

import dataclasses
import enum
import functools
import sys
import types
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from . import Entry, Fact, deprecations, instances, rendering, sources, unloaded
from .functions import UNKNOWN, function_facts, type_field
from .modules import Tree, within
from .naming import Names, is_class, is_dunder, is_function
from .wrappers import unwrap

RECORDED_DUNDERS = {"__version__", "__init__", "__new__", "__call__"}
BOOKKEEPING = {"_abc_impl", "_is_protocol", "_is_runtime_protocol"}
# A class with more subclasses than this could turn out to be anything.
SUBCLASS_LIMIT = 64
BINDING_LIBRARIES = ("nanobind", "pybind11_builtins")
CONTAINERS = (dict, set, frozenset, tuple, list)
UNLIKELY_NAME = "dslcheck_probes_for_this_name"


def is_recorded(name: object) -> bool:
    if not isinstance(name, str) or not name.isidentifier() or name in BOOKKEEPING:
        return False
    return not is_dunder(name) or name in RECORDED_DUNDERS


def descendants(cls: type) -> set[type]:
    children: list[type] = type.__subclasses__(cls)
    return {found for child in children for found in (child, *descendants(child))}


class Describer:
    def __init__(self, tree: Tree, hidden_section: str) -> None:
        self.tree = tree
        self.names = Names(tree, hidden_section)
        self.described: set[str] = set()
        self.functions: dict[str, object] = {}
        """Every function and method that has been described, by key."""

    def entries(self) -> Iterator[Entry]:
        for name, exception in self.tree.raising.items():
            yield name, ("raises", exception)
        for name, target in self.tree.aliases.items():
            yield name, ("alias", target)
        for name, path in self.tree.unloadable.items():
            yield from unloaded.unloaded_entries(name, str(path))
        for name, module in self.tree.loaded.items():
            yield from self.module(name, module)
        yield from self.hidden_classes()

    def hidden_classes(self) -> Iterator[Entry]:
        while waiting := sorted(self.names.hidden.keys() - self.described):
            self.described.update(waiting)
            for key in waiting:
                yield from self.definition(key, self.names.hidden[key])

    def module(self, name: str, module: ModuleType) -> Iterator[Entry]:
        namespace = dict(vars(module))
        marks = [] if name in self.tree.eager else ["lazy"]
        if "__getattr__" in namespace:
            if hasattr(module, UNLIKELY_NAME):
                marks.append("open")
            else:
                yield from self.behind_getattr(name, module)
        yield name, ("module", *marks)

        for attribute, value in namespace.items():
            key = f"{name}:{attribute}"
            if (name, attribute) in self.tree.shadowed:
                yield key, ("value",)
            elif is_recorded(attribute) and value is not sys.modules.get(
                f"{name}.{attribute}", ...
            ):
                yield from self.member(key, value)

        source = sources.parse(namespace.get("__file__"))
        for attribute in instances.stored_from_outside(source) if source else ():
            yield f"<assigned>:{attribute}", ("value",)
        # What is missing here may be there with torch or jax, or on another DSL release.
        if source is not None and (self.tree.dependencies or unloaded.misses_a_package(source)):
            for attribute in unloaded.conditional_names(source) - namespace.keys():
                if is_recorded(attribute) and f"{name}.{attribute}" not in sys.modules:
                    yield f"{name}:{attribute}", ("unknown",)

    def behind_getattr(self, name: str, module: ModuleType) -> Iterator[Entry]:
        """Names that only a module's `__getattr__` knows. They are in no listing, so guess."""
        source = sources.parse(vars(module).get("__file__"))
        guesses = {*self.names.by_last_name, *(sources.strings(source) if source else ())}
        own = [value for name, value in vars(module).items() if name != "__builtins__"]
        tables = (value for value in own if type(value) in CONTAINERS)
        listed = {item for table in tables for item in table if type(item) is str}
        guesses |= listed
        is_partial = source is not None and unloaded.misses_a_package(source)
        for attribute in sorted(filter(is_recorded, guesses - vars(module).keys())):
            key = f"{name}:{attribute}"
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    value = getattr(module, attribute)
                except AttributeError:
                    if is_partial and attribute in listed:
                        yield key, ("unknown",)
                    continue
                except Exception:
                    yield key, ("unknown",)
                    continue
            yield from self.member(key, value)
            for message in (str(warning.message) for warning in caught):
                if "deprecat" in message.lower():
                    better = deprecations.replacement(message, name, self.names, None)
                    yield key, ("deprecated", "access", *better)
                    break

    def member(self, key: str, value: object) -> Iterator[Entry]:
        target = self.names.key(value)
        if target is not None and target != key:
            yield key, ("alias", target)
        elif target is not None:
            yield from self.definition(key, value)
        else:
            name = key.replace(":", ".").rpartition(".")[2]
            yield key, self.value(value, public=not name.startswith("_") or is_dunder(name))

    def definition(self, key: str, value: Any) -> Iterator[Entry]:
        if is_class(value):
            yield from self.cls(key, value)
        else:
            self.functions[key] = value
            yield from ((key, fact) for fact in function_facts(value, self.names))

    def value(self, value: Any, public: bool) -> Fact:
        if text := rendering.literal(value):
            return ("value", text) if public else ("value",)
        cls = self.names.key(type(value))
        if cls is None or is_class(value):
            return ("value",)
        if isinstance(value, enum.Enum):
            text = rendering.enum_string(value)
            number = rendering.literal(value.value) or rendering.ELIDED
            return ("member", cls, number, *([text] if text else []))
        if not public:
            return ("value",)
        parts = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        numbers = {part.name: getattr(value, part.name, None) for part in parts}
        if "major" in numbers:
            return ("version", cls, ".".join(map(str, numbers.values())))
        return ("instance", cls)

    def class_key(self, cls: type) -> str:
        """Classes of other libraries get a key too, since members are inherited from them."""
        return self.names.key(cls) or self.names.hide(cls)

    def cls(self, key: str, cls: type) -> Iterator[Entry]:
        if not self.names.owns(cls):
            yield from self.foreign_class(key, cls)
            return
        fields = instances.fields(cls)
        subclasses = [child for child in descendants(cls) if self.names.owns(child)]
        marks = {
            "@dataclass": "__dataclass_fields__" in vars(cls),
            "@dynamic": "__getattr__" in vars(cls),
            "@open": None in fields or not instances.is_readable(cls),
            "@wide": len(subclasses) > SUBCLASS_LIMIT or bool(vars(cls).get("_is_protocol")),
            f"@metaclass {self.class_key(type(cls))}": type(cls) is not type,
        }
        yield key, ("class", *(mark for mark, holds in marks.items() if holds), *self.bases(cls))
        if not marks["@wide"]:
            named = (self.names.keys.get(id(child)) for child in subclasses)
            yield from ((key, ("subclass", k)) for k in named if k and k not in self.names.hidden)
        if isinstance(message := vars(cls).get("__deprecated__"), str):
            better = deprecations.replacement(message, cls.__module__, self.names, cls)
            yield key, ("deprecated", "use", *better)

        namespace = getattr(sys.modules.get(cls.__module__), "__dict__", {})
        members = {**vars(cls), **(cls.__members__ if issubclass(cls, enum.Enum) else {})}
        hints = vars(cls).get("__annotations__", {})
        for name, value in members.items():
            if is_recorded(name) and not (issubclass(cls, enum.Enum) and is_enum_internal(name)):
                yield from self.class_member(f"{key}.{name}", value, cls)
        for name in filter(is_recorded, {*filter(None, fields), *hints} - members.keys()):
            declared = [type_field(hints[name], namespace, self.names)] if name in hints else []
            yield f"{key}.{name}", ("field", *declared)
        for name, fact in instances.calls_on_self(cls):
            if is_recorded(name) and not name.startswith("__"):
                yield f"{key}.{name}", fact

    def bases(self, cls: type) -> Iterator[str]:
        """The method resolution order, less what follows from a sole base or a DSL base."""
        covered: set[type] = {object}
        if len(cls.__bases__) == 1 and self.names.owns(cls.__bases__[0]):
            covered.update(cls.__mro__[2:])
        for base in cls.__mro__[1:]:
            if base not in covered:
                yield self.class_key(base)
                if within(base.__module__, *self.tree.dependencies):
                    covered.update(base.__mro__)

    def foreign_class(self, key: str, cls: type) -> Iterator[Entry]:
        """The public names of a base such as `Enum`. Those of torch's, say, are not ours to fix."""
        library = cls.__module__.partition(".")[0]
        stable = library in sys.stdlib_module_names or library in BINDING_LIBRARIES
        yield key, ("class", "@foreign", *(() if stable else ("@dynamic",)))
        for name in filter(is_recorded, vars(cls) if stable else ("__init__", "__new__")):
            if is_dunder(name):
                yield f"{key}.{name}", ("function", UNKNOWN)
            elif not name.startswith("_"):
                yield f"{key}.{name}", ("value",)

    def class_member(self, key: str, value: object, cls: type) -> Iterator[Entry]:
        if isinstance(value, property | functools.cached_property):
            getter = unwrap(value.fget if isinstance(value, property) else value.func).function
            hint = getter.__annotations__.get("return") if getter else None
            declared = [type_field(hint, getter.__globals__, self.names)] if getter and hint else []
            yield key, ("property", *declared)
        elif isinstance(value, staticmethod | classmethod | types.FunctionType):
            # `@deprecated` gives a class a `__new__` that only warns.
            if not (key.endswith(".__new__") and unwrap(value).layers[-1] is object.__new__):
                self.functions[key] = value
                facts = list(function_facts(value, self.names))
                if deprecations.is_factory_of_deprecated(unwrap(value).function, cls) and all(
                    fact[0] != "deprecated" for fact in facts
                ):
                    facts.append(("deprecated", "use"))
                shim = key.endswith(".__new__") and "__deprecated__" in vars(cls)
                yield from ((key, f) for f in facts if not (shim and f[0] == "deprecated"))
        elif is_function(value) or is_dunder(key.rpartition(".")[2]):
            yield key, ("function", UNKNOWN)
        elif hasattr(type(value), "__get__") and not is_class(value):
            yield key, ("property",)
        else:
            yield from self.member(key, value)


def is_enum_internal(name: str) -> bool:
    return is_dunder(name) or (name.startswith("_") and name.endswith("_"))

"""What a class's source tells about its instances: their fields, and the calls on `self`."""

import ast
import dataclasses
from collections.abc import Iterator
from types import FunctionType

from . import Fact, sources


def methods(cls: type) -> Iterator[tuple[sources.Def, str]]:
    """Each method, with the name of its first parameter."""
    for definition in sources.class_definitions(cls):
        for node in ast.walk(definition):
            if isinstance(node, sources.Def) and (first := node.args.posonlyargs + node.args.args):
                yield node, first[0].arg


def stores(node: ast.AST) -> Iterator[tuple[ast.expr, str | None]]:
    """The receiver and name of each attribute assignment; None for a computed name."""
    for part in ast.walk(node):
        match part:
            case ast.Attribute(value=receiver, attr=name, ctx=ast.Store()):
                yield receiver, name
            case ast.Attribute(value=receiver, attr="__dict__"):
                yield receiver, None
            case ast.Call(args=[receiver, key, _]) if "setattr" in sources.last_name(part):
                yield receiver, str(key.value) if isinstance(key, ast.Constant) else None


def fields(cls: type) -> set[str | None]:
    """The attributes that the methods assign, on `self` or on an instance they have just made."""
    return {name for method, _ in methods(cls) for _, name in stores(method)}


def is_readable(cls: type) -> bool:
    """Whether `fields` sees all there is. A native class assigns none that it does not list."""
    native = not any(isinstance(member, FunctionType) for member in vars(cls).values())
    return native or dataclasses.is_dataclass(cls) or bool(sources.class_definitions(cls))


def stored_from_outside(module: ast.Module) -> set[str]:
    """Attributes that the module assigns on objects other than `self`, of whatever class."""
    assigned = (name for receiver, name in stores(module) if not sources.is_name(receiver, "self"))
    return {name for name in assigned if name and name.isidentifier()}


def calls_on_self(cls: type) -> Iterator[tuple[str, Fact]]:
    """The methods that the class calls on itself: what an override must accept."""
    for method, receiver in methods(cls):
        if any(sources.last_name(part) == "staticmethod" for part in method.decorator_list):
            continue
        for call in sources.calls(method):
            match call.func:
                case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner == receiver:
                    keywords = [keyword.arg for keyword in call.keywords]
                    if None in keywords or any(isinstance(a, ast.Starred) for a in call.args):
                        continue
                    shape = (str(len(call.args)), *sorted(filter(None, keywords)))
                    yield name, ("called", method.name, *shape)

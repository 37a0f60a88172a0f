"""Annotations and values as short text that is the same on every run."""

import ast
import enum
import re
import types
import typing

from .naming import is_class

ELIDED = "..."


def literal(value: object) -> str | None:
    """A plain value. Text with spaces or slashes is left out: it is a message or a path."""
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    if type(value) is str:
        return repr(value) if re.fullmatch(r"[\w.:+-]{0,40}", value, re.ASCII) else None
    if type(value) is tuple and len(value) <= 8:
        items = [literal(item) for item in value]
        return None if None in items else repr(value)
    return None


def enum_string(member: enum.Enum) -> str | None:
    """The string that stands for a member, where its class defines one."""
    try:
        text = str(member)
    except Exception:
        return None
    generic = text.startswith(f"{type(member).__name__}.") or text.lstrip("-").isdigit()
    return None if generic else literal(text)


def default(value: object) -> str:
    if isinstance(value, enum.Enum):
        text = enum_string(value)
        return f"{type(value).__name__}.{value.name}" + (f" ({text})" if text else "")
    if is_class(value):
        return str(getattr(value, "__name__", ELIDED))
    return literal(value) or ELIDED


def evaluate(hint: object, namespace: dict[str, object]) -> object:
    """Resolves a postponed annotation where it can be."""
    if isinstance(hint, typing.ForwardRef):
        hint = hint.__forward_arg__
    if not isinstance(hint, str):
        return hint
    try:
        return eval(hint, dict(namespace))
    except Exception:
        return hint


def annotation(hint: object) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, typing.ForwardRef):
        hint = hint.__forward_arg__
    if isinstance(hint, str):
        try:
            return ast.unparse(ast.parse(hint.strip(), mode="eval")).replace(" = ", "=")
        except SyntaxError:
            return ELIDED
    if hint is None or hint is type(None):
        return "None"
    if isinstance(hint, list):
        return f"[{', '.join(map(annotation, hint))}]"
    # `typing` caches equal hints, so the order of their members depends on import order.
    if origin in (typing.Union, types.UnionType):
        return " | ".join(sorted(map(annotation, arguments), key=lambda a: (a == "None", a)))
    if origin is typing.Literal:
        return f"Literal[{', '.join(sorted(map(default, arguments)))}]"
    if origin is typing.Annotated:
        return annotation(arguments[0])
    if origin is not None and arguments:
        return f"{annotation(origin)}[{', '.join(map(annotation, arguments))}]"
    name = getattr(origin or hint, "__name__", ELIDED)
    return name if isinstance(name, str) else ELIDED


def literal_strings(hint: object) -> set[str] | None:
    """The strings that an annotation lists, unless it admits others too."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return {argument for argument in arguments if type(argument) is str} or None
    if origin not in (typing.Union, types.UnionType):
        return None
    if any(part in (str, typing.Any, object) or not is_plain(part) for part in arguments):
        return None
    return set().union(*(literal_strings(part) or () for part in arguments)) or None


def is_plain(hint: object) -> bool:
    return is_class(hint) or typing.get_origin(hint) is not None

"""The facts about one function: its parameters, overloads, deprecation and choices."""

import ast
import functools
import inspect
import typing
from collections.abc import Iterator
from inspect import Parameter
from types import FunctionType

from . import Fact, deprecations, rendering, sources
from .choices import choices
from .naming import Names, home, is_class
from .sequences import sequence_parameters
from .wrappers import VARIADIC, Unwrapped, own_signature, unwrap

UNKNOWN = "?"
PREFIXES = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def through_wrappers(signature: inspect.Signature, wrappers: Unwrapped) -> list[Parameter]:
    """The parameters as a caller sees them."""
    parameters = []
    keywords_only = False
    for parameter in signature.parameters.values():
        if parameter.name in wrappers.supplied and parameter.kind not in PREFIXES:
            # The wrapper passes it by keyword, so a positional argument here would collide.
            keywords_only = True
            if parameter.default is Parameter.empty:
                parameter = parameter.replace(default=None)
        if keywords_only and parameter.kind is Parameter.POSITIONAL_OR_KEYWORD:
            parameter = parameter.replace(kind=Parameter.KEYWORD_ONLY)
        parameters.append(parameter)
    for name in sorted(wrappers.consumed - signature.parameters.keys()):
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None))
    return sorted(parameters, key=lambda parameter: parameter.kind)


def parameter_fields(parameters: list[Parameter], namespace: dict[str, object]) -> Iterator[str]:
    previous = None
    for parameter in parameters:
        kind = parameter.kind
        if previous is Parameter.POSITIONAL_ONLY and kind is not previous:
            yield "/"
        if kind is Parameter.KEYWORD_ONLY and previous not in (kind, Parameter.VAR_POSITIONAL):
            yield "*"
        text = PREFIXES.get(kind, "") + parameter.name  # type: ignore[call-overload]
        # Nearly every function ends in `loc` and `ip`; their types would fill a tenth of the store.
        if parameter.annotation is not Parameter.empty and parameter.name not in ("loc", "ip"):
            text += f": {rendering.annotation(rendering.evaluate(parameter.annotation, namespace))}"
        if parameter.default is not Parameter.empty:
            text += f" = {rendering.default(parameter.default)}"
        yield text
        previous = kind
    if previous is Parameter.POSITIONAL_ONLY:
        yield "/"


def type_field(hint: object, namespace: dict[str, object], names: Names) -> str:
    """The key of an annotation that names one recorded class, else its text."""
    hint = rendering.evaluate(hint, namespace)
    return (names.key(hint) if is_class(hint) else None) or rendering.annotation(hint)


def signature_fields(function: FunctionType, wrappers: Unwrapped, names: Names) -> Iterator[str]:
    signature = own_signature(function)
    yield from parameter_fields(through_wrappers(signature, wrappers), function.__globals__)
    returns = signature.return_annotation
    yields = function.__code__.co_flags & inspect.CO_GENERATOR
    if returns is not Parameter.empty and not yields:
        yield f"-> {type_field(returns, function.__globals__, names)}"


def deprecation_message(wrappers: Unwrapped) -> str | None:
    for layer in wrappers.layers:
        message = getattr(layer, "__dict__", {}).get("__deprecated__")
        node = sources.definition(layer) if isinstance(layer, FunctionType) else None
        if not isinstance(message, str) and node is not None:
            message = deprecations.message_in_body(node)
        if isinstance(message, str):
            return message
    return None


def forwarding_target(function: FunctionType, node: sources.Def) -> object:
    """The function that this one only passes its parameters to, unchanged and in order."""
    body = [part for part in sources.statements(node) if not deprecations.warning_in(part)]
    match body:
        case [ast.Return(value=ast.Call() as call)] | [ast.Expr(value=ast.Call() as call)]:
            passed = [*call.args, *(keyword.value for keyword in call.keywords)]
            own = list(own_signature(function).parameters)
            if [ast.unparse(value) for value in passed] == own and all(
                sources.is_name(keyword.value, keyword.arg or "") for keyword in call.keywords
            ):
                return sources.resolve(call.func, function.__globals__)
    return None


def bound_value(value: object) -> str:
    """A function is given by name, since its module is not the same in every release."""
    return getattr(value, "__name__", "") if callable(value) else rendering.default(value)


def partial_facts(value: functools.partial[object], names: Names) -> Iterator[Fact]:
    target = names.key(value.func)
    if target is None:
        yield ("function", UNKNOWN)
        return
    bound = (
        f"{name} = {bound_value(argument)}" for name, argument in sorted(value.keywords.items())
    )
    yield ("partial", target, str(len(value.args)), *bound)


def function_facts(value: object, names: Names) -> Iterator[Fact]:
    if isinstance(value, functools.partial):
        yield from partial_facts(value, names)
        return
    # A subclass, such as `abc.abstractclassmethod`, binds as its base does.
    kinds = (kind.__name__ for kind in (staticmethod, classmethod) if isinstance(value, kind))
    kind = next(kinds, "function")
    wrappers = unwrap(value)
    function = wrappers.function
    if (message := deprecation_message(wrappers)) is not None:
        module = home(wrappers.layers[-1])
        yield ("deprecated", "use", *deprecations.replacement(message, module, names, value))
    if function is None:
        yield (kind, UNKNOWN)
        return
    marks = ["@traced"] if wrappers.traced else []
    yield (kind, *marks, *signature_fields(function, wrappers, names))

    # Overloads are the real signatures only where the implementation takes anything.
    if function.__code__.co_flags & VARIADIC == VARIADIC:
        for overload in getattr(typing, "get_overloads", lambda _: [])(function):
            stub = unwrap(overload)
            if stub.function is not None:
                marks = [] if deprecation_message(stub) is None else ["@deprecated"]
                yield ("overload", *marks, *signature_fields(stub.function, wrappers, names))

    if listed := sequence_parameters(function):
        yield ("sequences", *listed)
    node = sources.definition(function)
    if node is None:
        return
    for name in deprecations.deprecated_parameters(node):
        yield ("deprecated-parameter", name)
    for name, hint in function.__annotations__.items():
        resolved = rendering.evaluate(hint, function.__globals__)
        if name != "return" and (fact := choices(function, name, resolved)):
            yield fact
    target = forwarding_target(function, node)
    if not wrappers.traced and not is_class(target) and (path := names.public_path(target)):
        yield ("forwards", path)

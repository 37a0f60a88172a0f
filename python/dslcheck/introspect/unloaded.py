"""Reads the names of a module from its source, where importing it cannot show them."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from inspect import Parameter

from . import Entry, Fact, rendering, sources
from .functions import parameter_fields
from .naming import is_dunder

ANY = "*"


def bindings(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    """Every name that the top level may bind. `*` stands for names that cannot be listed."""
    for statement in body:
        match statement:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield (ANY if name == "__getattr__" else name), statement
            case ast.ClassDef(name=name):
                yield name, statement
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:
                    yield alias.asname or alias.name.partition(".")[0], statement
            case ast.If(test=test) if "TYPE_CHECKING" in ast.unparse(test):
                yield from bindings(statement.orelse)
            case ast.If(test=test) if "__main__" in ast.unparse(test):
                pass
            case ast.If() | ast.Try() | ast.With() | ast.For() | ast.While():
                for part in ("body", "orelse", "finalbody"):
                    yield from bindings(getattr(statement, part, []))
                for handler in getattr(statement, "handlers", []):
                    yield from bindings(handler.body)
            case _:
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name) and node.id == "globals":
                        yield ANY, statement
                    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        yield node.id, statement


def conditional_names(tree: ast.Module) -> set[str]:
    """Names bound under an `if` or `try`, which other installed packages may decide."""
    return {name for name, statement in bindings(tree.body) if statement not in tree.body} - {ANY}


def misses_a_package(tree: ast.Module) -> bool:
    """Whether the source imports, anywhere, something that is not installed."""
    paths: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            paths += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            paths.append(node.module)
    tops = {path.partition(".")[0] for path in paths} - sys.stdlib_module_names - sys.modules.keys()
    return any(find_spec(top) is None for top in tops)


def default_value(node: ast.expr | None) -> object:
    if node is None:
        return Parameter.empty
    try:
        return ast.literal_eval(node)
    except ValueError:
        return rendering.ELIDED.encode()


def function_fact(node: ast.FunctionDef) -> Fact:
    spec = node.args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [None] * (len(positional) - len(spec.defaults)) + spec.defaults
    kinds = [Parameter.POSITIONAL_ONLY for _ in spec.posonlyargs]
    kinds += [Parameter.POSITIONAL_OR_KEYWORD for _ in spec.args]  # type: ignore[misc]
    parameters = [
        Parameter(arg.arg, kind, default=default_value(value))
        for arg, kind, value in zip(positional, kinds, defaults, strict=True)
    ]
    if spec.vararg:
        parameters.append(Parameter(spec.vararg.arg, Parameter.VAR_POSITIONAL))
    for arg, value in zip(spec.kwonlyargs, spec.kw_defaults, strict=True):
        parameters.append(Parameter(arg.arg, Parameter.KEYWORD_ONLY, default=default_value(value)))
    if spec.kwarg:
        parameters.append(Parameter(spec.kwarg.arg, Parameter.VAR_KEYWORD))
    return ("function", *parameter_fields(parameters, {}))


def unloaded_entries(module: str, filename: str) -> Iterator[Entry]:
    tree = sources.parse(filename)
    bound: dict[str, list[ast.stmt]] = {}
    for name, statement in bindings(tree.body) if tree else ():
        bound.setdefault(name, []).append(statement)
    closed = tree is not None and bound.pop(ANY, None) is None
    yield module, ("module", "lazy", "unloaded", *(() if closed else ("open",)))
    for name, statements in bound.items():
        match statements:
            case _ if is_dunder(name):
                pass
            case [ast.FunctionDef(decorator_list=[]) as node]:
                yield f"{module}:{name}", function_fact(node)
            case _:
                yield f"{module}:{name}", ("value",)

"""Finds what is deprecated, and the replacement that the warning names."""

import ast
import re
import sys
from collections.abc import Iterator
from types import FunctionType

from . import Fact, sources
from .naming import Names

SUGGESTION = re.compile(
    r"\b(?:use|using|favou?r of|renamed to|moved to|replaced by|replaced with|migrate to)\s+"
    r"(?:the\s+|public API\s+)?[`'\"]*([A-Za-z_][\w.]*\w)(?:\(\))?[`'\"]*"
    r"(?:\s+from\s+(\w+)\.py)?(\s+(?:with|and)\b)?",
    re.IGNORECASE,
)
SECOND_NAME = re.compile(r"(?:,|,?\s+(?:and|or|then)|\s*[+/])\s*[`'\"]*([A-Za-z_][\w.]*\w)")


def replacement(message: str, module: str, names: Names, subject: object) -> Fact:
    """The replacement as a dotted name, then `partly` if more than the name must change."""
    for match in SUGGESTION.finditer(message):
        spelled, file, condition = match.groups()
        path = locate(f"{file}.{spelled}" if file else spelled, module, names, subject)
        if not path:
            continue
        # In "use a and b", neither function does the whole job.
        second = SECOND_NAME.match(message, match.start(3) if condition else match.end())
        if second and locate(second[1], module, names, subject):
            return ()
        return (path, "partly") if condition else (path,)
    return ()


def locate(spelled: str, module: str, names: Names, subject: object) -> str | None:
    expression = ast.parse(spelled, mode="eval").body if is_dotted_name(spelled) else None
    if expression is None:
        return None
    parts = module.split(".")
    for length in range(len(parts) + 1):
        scope = ".".join(parts[:length])
        namespace = getattr(sys.modules.get(scope), "__dict__", {}) if scope else sys.modules
        found = sources.resolve(expression, dict(namespace))
        if found is not None and found is not subject:
            return f"{scope}.{spelled}".lstrip(".") if "." in spelled else names.public_path(found)
    others = [value for value in names.by_last_name.get(spelled, {}).values() if value != subject]
    return names.public_path(others[0]) if len(others) == 1 else None


def is_dotted_name(text: str) -> bool:
    try:
        ast.parse(text, mode="eval")
    except SyntaxError:
        return False
    return all(part.isidentifier() for part in text.split("."))


def warning_in(statement: ast.stmt) -> str | None:
    """The message of a deprecation warning that this statement always gives."""
    if isinstance(statement, ast.With):
        return next(filter(None, map(warning_in, statement.body)), None)
    if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)):
        return None
    call = statement.value
    if "warn" in sources.last_name(call) and "deprecat" in ast.unparse(call).lower():
        return "".join(sources.strings(call))
    return None


def message_in_body(node: sources.Def) -> str | None:
    return next(filter(None, map(warning_in, node.body)), None)


def is_factory_of_deprecated(function: FunctionType | None, cls: type) -> bool:
    """Whether a static or class method always returns a new instance of its deprecated class."""
    node = sources.definition(function) if function and "__deprecated__" in vars(cls) else None
    if node is None or [parameter.arg for parameter in node.args.args[:1]] == ["self"]:
        return False
    results = [part.value for part in ast.walk(node) if isinstance(part, ast.Return)]
    return isinstance(node.body[-1], ast.Return) and all(
        isinstance(result, ast.Call) and ast.unparse(result.func) in ("cls", cls.__name__)
        for result in results
    )


def deprecated_parameters(node: sources.Def) -> Iterator[str]:
    """Parameters that warn whenever they are given a value other than None."""
    parameters = {parameter.arg for parameter in (*node.args.args, *node.args.kwonlyargs)}
    for statement in node.body:
        match statement:
            case ast.If(
                test=ast.Compare(
                    left=ast.Name(id=name), ops=[ast.IsNot()], comparators=[ast.Constant(None)]
                ),
                body=body,
            ) if name in parameters and any(map(warning_in, body)):
                yield name

"""The enum members that a function's own branches refuse.

The source says which `raise` or `assert` a member comes to, whatever the other arguments are. The
function is then called with that member, and the fact is kept only if it raises on that very line.

    if agent[0] in [PipelineOp.AsyncThread, PipelineOp.TmaLoad]:
        return MbarrierArray(...)
    assert False, "Invalid PipelineOp"
"""

import ast
import enum
import traceback
from collections.abc import Iterator
from inspect import Parameter
from types import FunctionType
from typing import NamedTuple
from unittest.mock import MagicMock

from . import Entry, Fact, sources
from .modules import nearest_builtin
from .naming import Names
from .wrappers import own_signature, unwrap


class Place(NamedTuple):
    """A parameter, or an item of one that is a tuple."""

    parameter: str
    item: int | None = None

    def __str__(self) -> str:
        return self.parameter if self.item is None else f"{self.parameter}[{self.item}]"


class Undecided(Exception):
    """The function may return before it comes to a refusal."""


def places(node: sources.Def) -> dict[str, Place]:
    """The expressions that stand for a parameter or an item of one, all through the function."""
    stores = [
        ast.unparse(part)
        for part in ast.walk(node)
        if isinstance(part, ast.Name | ast.Attribute) and isinstance(part.ctx, ast.Store)
    ]
    names = [parameter.arg for parameter in (*node.args.args, *node.args.kwonlyargs)]
    found = {name: Place(name) for name in names if name not in stores}
    for part in ast.walk(node):
        match part:
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=int(item))):
                if name in found:
                    found[ast.unparse(part)] = Place(name, item)
    for statement in node.body:
        match statement:
            case ast.Assign(targets=[target], value=value) if ast.unparse(value) in found:
                whole = found[ast.unparse(value)]
                copies = {ast.unparse(target): whole}
                if isinstance(target, ast.Tuple) and whole.item is None:
                    items = enumerate(map(ast.unparse, target.elts))
                    copies = {text: Place(whole.parameter, item) for item, text in items}
                found |= {text: one for text, one in copies.items() if stores.count(text) == 1}
    return found


class Reader:
    def __init__(self, function: FunctionType, node: sources.Def) -> None:
        self.namespace = function.__globals__
        self.places = places(node)

    def comparison(self, test: ast.AST) -> tuple[Place, list[enum.Enum], bool] | None:
        """The place and the members that a test compares, and its outcome if it is one of them."""
        match test:
            case ast.Compare(left=left, ops=[operator], comparators=[right]):
                place = self.places.get(ast.unparse(left))
            case _:
                return None
        if isinstance(operator, ast.Is | ast.IsNot | ast.Eq | ast.NotEq):
            listed = [right]
        elif isinstance(right, ast.List | ast.Tuple | ast.Set):
            listed = right.elts
        else:
            return None
        values = [sources.resolve(item, self.namespace) for item in listed] if place else []
        members = [value for value in values if isinstance(value, enum.Enum)]
        if place is None or not members or len(members) != len(values):
            return None
        return place, members, isinstance(operator, ast.Is | ast.Eq | ast.In)

    def truth(self, test: ast.expr, place: Place, member: enum.Enum) -> bool | None:
        match test:
            case ast.Constant(value=value):
                return bool(value)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                inner = self.truth(operand, place, member)
                return None if inner is None else not inner
            case ast.BoolOp(op=operator, values=values):
                decisive = isinstance(operator, ast.Or)
                each = [self.truth(value, place, member) for value in values]
                return decisive if decisive in each else None if None in each else not decisive
        found = self.comparison(test)
        return (member in found[1]) == found[2] if found and found[0] == place else None

    def refusal(self, body: list[ast.stmt], place: Place, member: enum.Enum) -> ast.stmt | None:
        """The statement at which a block raises for a member, or None if it may run to its end."""
        for statement in body:
            match statement:
                case ast.Raise():
                    return statement
                case ast.Assert(test=test) if self.truth(test, place, member) is False:
                    return statement
                case ast.If(test=test) if (taken := self.truth(test, place, member)) is not None:
                    branch = statement.body if taken else statement.orelse
                    if found := self.refusal(branch, place, member):
                        return found
                case _ if any(isinstance(part, ast.Return) for part in ast.walk(statement)):
                    raise Undecided
        return None


def raised_at(
    function: FunctionType, statement: ast.stmt, place: Place, member: enum.Enum
) -> str | None:
    """The exception that a call with the member raises, if it comes from that statement."""
    required = (
        parameter.name
        for parameter in own_signature(function).parameters.values()
        if parameter.default is Parameter.empty
        and parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    )
    # The refusal does not depend on the other arguments, so anything may stand in for them.
    arguments: dict[str, object] = {name: MagicMock() for name in required}
    if place.item is None:
        arguments[place.parameter] = member
    else:
        items = range(max(place.item + 1, 2))
        arguments[place.parameter] = tuple(
            member if item == place.item else MagicMock() for item in items
        )
    try:
        function(**arguments)
    except Exception as error:
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        last = statement.end_lineno or statement.lineno
        if frame.f_code is function.__code__ and statement.lineno <= line <= last:
            return nearest_builtin(error)
    return None


def refusal_facts(function: FunctionType, node: sources.Def, names: Names) -> Iterator[Fact]:
    reader = Reader(function, node)
    comparisons = filter(None, map(reader.comparison, ast.walk(node)))
    for place, cls in {(place, type(members[0])) for place, members, _ in comparisons}:
        refused: dict[str, list[str]] = {}
        for name, member in cls.__members__.items():
            try:
                statement = reader.refusal(node.body, place, member)
            except Undecided:
                continue
            if statement and (exception := raised_at(function, statement, place, member)):
                refused.setdefault(exception, []).append(name)
        if key := names.key(cls):
            for exception, members in refused.items():
                yield ("refuses", str(place), exception, key, *sorted(members))


def refusal_entries(functions: dict[str, object], names: Names) -> Iterator[Entry]:
    for key, value in functions.items():
        wrappers = unwrap(value)
        function = None if wrappers.traced else wrappers.function
        node = sources.definition(function) if function else None
        if function and node and any(isinstance(n, ast.Raise | ast.Assert) for n in ast.walk(node)):
            yield from ((key, fact) for fact in refusal_facts(function, node, names))

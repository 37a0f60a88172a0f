"""The parameters of MLIR's generated bindings that must be sequences."""

import functools
import re
from pathlib import Path
from types import FunctionType

CLASS = re.compile(r"^class (\w+)\(", re.MULTILINE)
# A variadic operand, or an attribute that is built from a list.
ITERATED = re.compile(
    r"_get_op_results_or_values\((\w+)\)|AttrBuilder\.get\('(?:Dense)?[IF]\d+ArrayAttr'\)\((\w+),"
)


@functools.cache
def iterated_by_class(filename: str) -> dict[str, set[str]]:
    """These files are megabytes long and regular, so they are searched rather than parsed."""
    _, *parts = CLASS.split(Path(filename).read_text(encoding="utf-8"))
    return {
        name: {operand or attribute for operand, attribute in ITERATED.findall(body)}
        for name, body in zip(parts[::2], parts[1::2], strict=True)
    }


def sequence_parameters(function: FunctionType) -> list[str]:
    """For the constructor of an operation's class, or for the function that only calls that."""
    code = function.__code__
    if not code.co_filename.endswith("_ops_gen.py"):
        return []
    owner, _, name = function.__qualname__.rpartition(".")
    if owner and name != "__init__":
        return []
    classes = iterated_by_class(code.co_filename)
    called = [owner] if owner else code.co_names
    iterated = {parameter for cls in called for parameter in classes.get(cls, ())}
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [parameter for parameter in parameters if parameter in iterated]

"""Runs the programs of `signatures/tracing.toml`, to learn which patterns a release refuses."""

import os
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path

from . import Entry
from .witness import load

TAKEN, REFUSED, UNKNOWN = 0, 10, 11

PROGRAM = """\
import cutlass
import cutlass.cute as cute
import cutlass.utils

{setup}

@cute.kernel
def body(x: cutlass.Int32):
{kernel}

@cute.jit
def launch(x: cutlass.Int32):
{launch}

def probe():
{host}
"""
BODIES = {
    "kernel": "pass",
    "launch": "body(x).launch(grid=(1, 1, 1), block=(32, 1, 1))",
    "host": "cute.compile(launch, cutlass.Int32(3))",
}


def program(row: dict[str, str], code: str) -> str:
    if row["place"] == "module":
        return code
    bodies = {**BODIES, row["place"]: code}
    indented = {place: textwrap.indent(body, "    ") for place, body in bodies.items()}
    return PROGRAM.format(setup=row["setup"], **indented)


def passes(name: str, row: dict[str, str], which: str, folder: Path) -> bool:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            load(f"{which}_{name.replace('-', '_')}", program(row, row[which]), folder).probe()
        except Exception:
            return False
    return not any(row["warning"] and row["warning"] in str(one.message) for one in caught)


def outcome(name: str, row: dict[str, str], folder: Path) -> int:
    """A row runs in a child, because a failure leaves some releases unable to trace rightly."""
    if (child := os.fork()) == 0:
        status = UNKNOWN
        try:
            if passes(name, row, "near_miss", folder):
                status = TAKEN if passes(name, row, "witness", folder) else REFUSED
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def tracing_entries(rows: dict[str, dict[str, str]], folder: Path) -> Iterator[Entry]:
    # The first compilation is the slowest by far, and this spares each child from it.
    passes("empty", {"place": "kernel", "setup": "", "warning": "", "code": "pass"}, "code", folder)
    for name, row in rows.items():
        if (status := outcome(name, row, folder)) in (TAKEN, REFUSED):
            yield f"<witness>:{name}", ("value", str(status == TAKEN))

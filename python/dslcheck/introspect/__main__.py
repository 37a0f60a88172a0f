"""Usage: python -m introspect REQUEST.json"""

import os
import traceback
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from . import Entry
from .architectures import Architectures
from .describe import Describer
from .modules import import_tree, missing_third_party, nearest_builtin
from .patches import Namespaces
from .refusals import refusal_entries
from .request import read_request
from .tracing import tracing_entries
from .witness import run_witness


def append(output: Path, entries: Iterable[Entry]) -> None:
    lines = {"\t".join((key, *fact)) for key, fact in entries}
    with output.open("a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in sorted(lines))


def append_apart(output: Path, entries: Iterable[Entry], what: str) -> None:
    """Works the entries out in a child, because tracing rewrites the DSL's functions and fills its
    caches, and what is recorded afterwards must not depend on which programs a table has."""
    if (child := os.fork()) == 0:
        status = 1
        try:
            append(output, entries)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise RuntimeError(f"{what} ended with status {status}")


def append_observations(output: Path, tables: dict[str, Any], describer: Describer) -> None:
    """What only the DSL has: the outcomes of the programs in `signatures/`."""
    folder = output.parent
    each = (run_witness(name, row, folder, describer) for name, row in tables["witnesses"])
    append_apart(output, chain.from_iterable(each), "the witnesses")
    append_apart(output, tracing_entries(tables["tracing"], folder), "the rules of tracing")
    append_apart(output, refusal_entries(describer.functions, describer.names), "the refusals")
    append(output, Architectures(describer, tables["instructions"], folder).entries())


def main() -> None:
    request = read_request()
    output, package = Path(request["output"]), request["module"]
    dependencies = tuple(request["dependencies"])
    try:
        watched = [Namespaces(name) for name in dependencies if request["patches"]]
        __import__(package)
    except Exception as error:
        if missing_third_party(error, (package, *dependencies)):
            raise
        append(output, [(package, ("raises", nearest_builtin(error)))])
        return

    describer = Describer(import_tree(package, dependencies), request["hidden"])
    append(output, describer.entries())
    for namespaces in watched:
        append(output, namespaces.patched())
    if tables := request["tables"]:
        append_observations(output, tables, describer)


if __name__ == "__main__":
    main()
    # Native libraries may crash in their exit handlers, after the work is done.
    os._exit(0)

"""Usage: python -m introspect REQUEST.json"""

import json
import os
import site
import sys
import traceback
import warnings
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from . import Entry
from .architectures import Architectures
from .describe import Describer
from .modules import import_tree, missing_third_party, nearest_builtin
from .patches import Namespaces
from .refusals import refusal_entries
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


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    output, package, dependency = Path(request["output"]), request["module"], request["dependency"]
    for folder in request["site"]:
        site.addsitedir(folder)
    warnings.simplefilter("ignore")

    try:
        before = Namespaces(dependency) if dependency else None
        __import__(package)
    except Exception as error:
        if missing_third_party(error, package):
            raise
        append(output, [(package, ("raises", nearest_builtin(error)))])
        return

    describer = Describer(import_tree(package), dependency)
    append(output, describer.entries())
    if before:
        append(output, before.patched())
    if witnesses := request["witnesses"]:
        each = (run_witness(name, row, output.parent, describer) for name, row in witnesses)
        append_apart(output, chain.from_iterable(each), "the witnesses")
    if rules := request["tracing"]:
        append_apart(output, tracing_entries(rules, output.parent), "the rules of tracing")
    if not dependency:
        append_apart(output, refusal_entries(describer.functions, describer.names), "the refusals")
    if table := request["instructions"]:
        append(output, Architectures(describer, table, output.parent).entries())


if __name__ == "__main__":
    main()
    # Native libraries may crash in their exit handlers, after the work is done.
    os._exit(0)

"""Gives each test an id that is the same in every process, so that its runs can be compared."""

import collections
import os
import re
from pathlib import Path
from typing import Any

from ..workspace import as_in_checkout

# Such as in `<function relu at 0x7f3a2c1d>`, which `ids=str` makes.
ADDRESS = re.compile(r" at 0x[0-9a-f]+")

_of_items: dict[Any, str] = {}


def assign(items: list[Any]) -> None:
    """Tests whose ids differ only in an address are numbered."""
    seen: collections.Counter[str] = collections.Counter()
    for item in items:
        seen[plain := id_of(item)] += 1
        _of_items[item] = plain if seen[plain] == 1 else f"{plain} ({seen[plain]})"


def id_of(node: Any) -> str:
    """The id that selects a test from the working folder.

    pytest's own starts at the folder of its settings, which is another in a copy of the project.
    """
    if node in _of_items:
        return _of_items[node]
    path = Path(os.path.relpath(node.path, node.config.invocation_params.dir)).as_posix()
    _, separator, name = node.nodeid.partition("::")
    name = ADDRESS.sub("", as_in_checkout(name))
    return "" if path == "." or node is node.session else f"{path}{separator}{name}"

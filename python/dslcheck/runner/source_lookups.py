"""Spares the DSL a search of a source file for each operation that it traces.

Some releases, such as 4.5, ask `inspect` for the caller's source line each time, and it scans
the file for the start of the function. In a long file that takes most of the time of a compile.
"""

import functools
import inspect
from typing import Any


def remember() -> None:
    find = inspect.findsource
    found: dict[tuple[str, int], tuple[list[str], int]] = {}

    @functools.wraps(find)
    def find_once(target: Any) -> tuple[list[str], int]:
        if not inspect.isframe(target):
            return find(target)
        place = (target.f_code.co_filename, target.f_code.co_firstlineno)
        if place not in found:
            found[place] = find(target)
        return found[place]

    inspect.findsource = find_once  # type: ignore[assignment]

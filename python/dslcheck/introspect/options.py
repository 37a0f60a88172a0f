"""Lists the lines of the DSL that run when a program is compiled with one of its options.

Usage: python -m introspect.options REQUEST.json
"""

import importlib.util
import os
import sys
from pathlib import Path
from types import FrameType
from typing import Any

from .request import read_request
from .witness import load


def lines_run(program: str, home: Path, folder: Path) -> set[tuple[str, int]]:
    """The lines below `home`, from the import of the DSL to the end of the program's `probe`."""
    seen: set[tuple[str, int]] = set()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if not frame.f_code.co_filename.startswith(f"{home}{os.sep}"):
            return None
        seen.add((frame.f_code.co_filename, frame.f_lineno))
        return trace

    sys.settrace(trace)
    try:
        load("option_witness", program, folder).probe()
    finally:
        sys.settrace(None)
    return seen


def main() -> None:
    request = read_request()
    output, option = Path(request["output"]), request["option"]
    spec = importlib.util.find_spec(request["module"])
    assert spec is not None and spec.origin is not None
    home = Path(spec.origin).parent
    has_option = any(option["class"].encode() in path.read_bytes() for path in home.rglob("*.py"))
    seen = lines_run(option["program"], home, output.parent) if has_option else set()
    output.write_text("".join(f"{path}\t{line}\n" for path, line in seen), encoding="utf-8")


if __name__ == "__main__":
    main()
    # Native libraries may crash in their exit handlers, after the work is done.
    os._exit(0)

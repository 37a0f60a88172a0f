"""Stands in for the CUDA extensions that a project's `setup.py` would build with nvcc."""

import ast
import linecache
import re
import sys
import traceback
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from ..report import Request
from .other_launches import UnbuiltExtension

DECLARED = re.compile(r"""CUDAExtension\(\s*(?:name\s*=\s*)?["']([\w.]+)["']""")


def install(request: Request) -> None:
    script = Path(request.root, "setup.py")
    if script.is_file():
        names = DECLARED.findall(script.read_text(encoding="utf-8", errors="replace"))
        # It comes last, so an extension that has been built is found first.
        sys.meta_path.append(Finder(set(names)))


class Finder:
    def __init__(self, names: set[str]) -> None:
        self.names = names

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name in self.names and is_required():
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = UnbuiltExtension().__getattr__


def is_required() -> bool:
    """Whether an `import` outside any `try` is asking. Code that can do without it should."""
    callers = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
    file, line = next(one for one in callers if one[0] != __file__ and "<frozen" not in one[0])
    nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    statements = (node for node in nodes if isinstance(node, ast.stmt))
    around = {type(one) for one in statements if one.lineno <= line <= (one.end_lineno or 0)}
    return ast.Try not in around and not around.isdisjoint((ast.Import, ast.ImportFrom))

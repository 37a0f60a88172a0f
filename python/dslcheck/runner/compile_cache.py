"""Lets the workers of one run compile equal kernels once."""

import hashlib
import json
import os
import re
import threading
from pathlib import Path
from typing import Any

from .cubin import Resources

# The resources of each kernel, with the digest of its cubin.
Found = list[tuple[Resources, str]]
HOST_FUNCTION = re.compile(r'func\.func @("[^"]+"|[^(]+)\(')


class Entry:
    """The place of one traced module's results, in a folder that the workers share.

    The DSL names functions after their arguments' values, even those that the code only gets at
    run time. So names are left out of the key, and kernels are known by their order.
    """

    def __init__(self, folder: str, dsl: Any, module: Any, symbols: list[str]) -> None:
        self.symbols = symbols
        text = module.operation.get_asm()
        names = [*symbols, *(name.strip('"') for name in HOST_FUNCTION.findall(text))]
        for place, name in sorted(enumerate(names), key=lambda pair: -len(pair[1])):
            text = text.replace(name, f"<{place}>")
        options = getattr(dsl, "compile_options", None)
        settings = [options.to_str(), getattr(options, "enable_tvm_ffi", None)] if options else []
        key = f"{type(dsl).__name__} {dsl.envar.arch} {settings}\n{text}".encode(errors="replace")
        self.file = Path(folder, f"compile-{hashlib.sha256(key).hexdigest()}")

    def read(self) -> Found | None:
        try:
            entries = json.loads(self.file.read_bytes())
        except FileNotFoundError:
            return None
        return [(Resources(self.symbols[place], *rest), code) for place, rest, code in entries]

    def write(self, found: Found) -> None:
        if any(resources.symbol not in self.symbols for resources, _ in found):
            return
        entries = [(self.symbols.index(one.symbol), one[1:], code) for one, code in found]
        draft = self.file.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        draft.write_text(json.dumps(entries), encoding="utf-8")
        draft.replace(self.file)

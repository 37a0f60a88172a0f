"""Lets the workers of one run compile equal kernels once."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from .cubin import Resources

# The resources of each kernel, with the digest of its cubin.
Found = list[tuple[Resources, str]]


class CompileCache:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def key(self, dsl: Any, module: Any, arch: str) -> str:
        """Of the traced code, without the source lines that it came from, and of the options."""
        options = getattr(dsl, "compile_options", None)
        settings = [options.to_str(), getattr(options, "enable_tvm_ffi", None)] if options else []
        text = f"{type(dsl).__name__} {arch} {settings}\n{module.operation.get_asm()}"
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()

    def get(self, key: str) -> Found | None:
        try:
            entries = json.loads((self.folder / f"compile-{key}").read_bytes())
        except FileNotFoundError:
            return None
        return [(Resources(*resources), code) for resources, code in entries]

    def put(self, key: str, found: Found) -> None:
        draft = self.folder / f"draft-{os.getpid()}-{key}"
        draft.write_text(json.dumps(found), encoding="utf-8")
        draft.replace(self.folder / f"compile-{key}")

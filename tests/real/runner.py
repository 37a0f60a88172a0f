"""Runs programs on the installed DSL, and prints for each the line that breaks, or null.

A break is a missing module or name, or a call that does not bind. The arguments are dummies, so
whatever else a call raises, or a crash inside it, means that it did bind.
"""

import importlib
import inspect
import json
import os
import re
import signal
import sys
import traceback
import warnings
from pathlib import Path

from cutlass._mlir import ir

BINDING = re.compile(r"\(\) (missing \d|takes |got (an unexpected|multiple|some positional))")
VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
FILE = "<program>"


def is_break(error, frames):
    inside = [frame.f_code for frame, _ in frames if frame.f_code.co_filename != FILE]
    if isinstance(error, TypeError):
        only_wrappers = all(code.co_flags & VARIADIC == VARIADIC for code in inside)
        return bool(BINDING.search(str(error))) and only_wrappers
    names = {code.co_name for code in inside if "importlib" not in code.co_filename}
    is_lookup = not names or names == {"__getattr__"} or "<module>" in names
    return is_lookup and isinstance(error, ImportError | AttributeError | NotImplementedError)


def failure(program):
    try:
        with ir.Context(), ir.Location.unknown():
            exec(compile(program, FILE, "exec"), {"__name__": "program"})
    except Exception as error:
        # The DSL may wrap the error of a call in one of its own.
        own = error.__cause__ if isinstance(error.__cause__, TypeError) else error
        frames = list(traceback.walk_tb(error.__traceback__))[1:]
        if is_break(own, list(traceback.walk_tb(own.__traceback__))[own is error :]):
            line = [line for frame, line in frames if frame.f_code.co_filename == FILE][-1]
            last = frames[-1][0].f_code
            is_dynamic = last.co_name == "__getattr__" and last.co_argcount == 2
            return {"line": line, "error": repr(own)[:200], "is_dynamic": is_dynamic}
    return None


def in_a_child(program):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        silence = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(silence, stream)
        try:
            os.write(writing, json.dumps(failure(program)).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer or "null")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # Imported once here, they cost the children nothing.
    for module in ("cutlass.cute", "importlib.metadata", "packaging.version"):
        importlib.import_module(module)
    programs = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps([in_a_child(program) for program in programs]))

"""Calls `probe()` of each FOLDER/MODULE, and prints for each the error, or null."""

import importlib
import json
import os
import sys
import traceback
import warnings
from importlib.metadata import version
from pathlib import Path

from packaging.version import Version


def error_of(folder, module):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os.dup2(2, 1)
        try:
            sys.path.insert(0, folder)
            importlib.import_module(module).probe()
            os._exit(0)
        except BaseException:
            os.write(writing, traceback.format_exc()[-1500:].encode())
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        log = pipe.read()
    return (log or "crashed") if os.waitpid(child, 0)[1] else None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # From 4.5 a kernel is compiled in full without a driver. Earlier releases only trace it.
    if Version(version("nvidia-cutlass-dsl")) >= Version("4.5"):
        del os.environ["CUTE_DSL_DRYRUN"]
    importlib.import_module("cutlass.cute")
    print(json.dumps([error_of(str(Path(at).parent), Path(at).name) for at in sys.argv[1:]]))

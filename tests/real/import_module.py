"""Imports a module from one more folder, and prints `ok` or the failure."""

import importlib
import sys

sys.path.insert(0, sys.argv[1])
try:
    importlib.import_module(sys.argv[2])
except Exception as error:
    print(f"{type(error).__name__}: {error}")
else:
    print("ok")

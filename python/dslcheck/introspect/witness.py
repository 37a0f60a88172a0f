"""Runs the programs of `signatures/witnessed.toml`, to learn what introspection cannot see."""

import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType

from . import Entry
from .describe import Describer
from .functions import function_facts


def load(name: str, source: str, folder: Path) -> ModuleType:
    """The DSL's preprocessor reads the source of what it traces, so a program needs a file."""
    path = folder / f"{name}.py"
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_witness(
    name: str, witness: dict[str, str], folder: Path, describer: Describer
) -> Iterator[Entry]:
    key = f"<witness>:{name}"
    try:
        seen = load(f"witness_{name.replace('-', '_')}", witness["program"], folder).probe()
    except Exception as error:
        # Any other failure leaves the question open for this release.
        if witness["failure"] and witness["failure"] in f"{type(error).__name__}: {error}":
            yield key, ("value", "False")
        return

    if seen is None:
        yield key, ("value", "True")
    elif isinstance(seen, set):
        yield from ((f"{key}-{member}", ("value", "True")) for member in seen)
    elif isinstance(seen, FunctionType):
        yield key, ("class",)
        for attribute, value in vars(seen).items():
            if not attribute.startswith("_") and isinstance(value, FunctionType):
                for fact in function_facts(staticmethod(value), describer.names):
                    yield f"{key}.{attribute}", fact
    elif cls := describer.names.key(seen):
        yield key, ("alias", cls)
        yield from describer.hidden_classes()

"""Finds and imports every module of a package."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType


@dataclass
class Tree:
    """What became of each module. The four tables share no key."""

    package: str
    dependencies: tuple[str, ...]
    """The tracked packages that it runs on. Their snapshots describe what it takes from them."""
    loaded: dict[str, ModuleType] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    raising: dict[str, str] = field(default_factory=dict)
    """Modules that fail wherever they are imported, with the exception's name."""
    unloadable: dict[str, Path] = field(default_factory=dict)
    """Modules that need something this environment lacks, with their source."""
    eager: set[str] = field(default_factory=set)
    """Modules that importing their parent loads too."""
    shadowed: dict[tuple[str, str], object] = field(default_factory=dict)
    """Attributes that were replaced when the submodule of the same name was imported."""


def within(module: str, *packages: str) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def nearest_builtin(error: BaseException) -> str:
    return next(cls.__name__ for cls in type(error).__mro__ if cls.__module__ == "builtins")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def missing_third_party(error: BaseException, known: tuple[str, ...]) -> bool:
    return any(
        isinstance(cause, ModuleNotFoundError)
        and cause.name is not None
        and not within(cause.name, *known)
        for cause in causes(error)
    )


def fails_everywhere(error: BaseException, tree: Tree) -> bool:
    """Whether the failure lies in the package itself, not in what is installed beside it."""
    package = tree.package
    if missing_third_party(error, (package, *tree.dependencies)):
        return False
    if isinstance(error, ImportError) and error.name:
        return within(error.name, package)
    if isinstance(error, SyntaxError):
        return True
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    source = Path(frame.f_code.co_filename)
    if not within(frame.f_globals.get("__name__", ""), package) or not source.is_file():
        return False
    # An indented `raise` is conditional: on a GPU, say, or on another package's version.
    return source.read_text(encoding="utf-8").splitlines()[line - 1].startswith("raise")


def children(name: str, folders: list[Path]) -> dict[str, Path]:
    """The submodules on disk. `pkgutil` would miss folders without an `__init__.py`."""
    found: dict[str, Path] = {}
    for path in sorted(path for folder in folders if folder.is_dir() for path in folder.iterdir()):
        stem, _, suffix = path.name.partition(".")
        if not stem.isidentifier() or stem in ("__init__", "__pycache__"):
            continue
        if path.is_dir():
            if not suffix and any(path.rglob("*.py")):
                found[f"{name}.{stem}"] = path
            continue
        is_module = suffix == "py" or f".{suffix}" == EXTENSION_SUFFIXES[0]
        # A regular package wins over a file, and a file over a bare folder.
        if is_module and not (path.parent / stem / "__init__.py").is_file():
            found[f"{name}.{stem}"] = path
    return found


def leave_unloaded(tree: Tree, name: str, path: Path) -> None:
    tree.unloadable[name] = path / "__init__.py" if path.is_dir() else path
    for child, child_path in children(name, [path]).items():
        leave_unloaded(tree, child, child_path)


def import_below(tree: Tree, name: str) -> None:
    module = sys.modules[name]
    below = children(name, [Path(folder) for folder in vars(module).get("__path__", [])])
    for child, path in below.items():
        attribute = child.rpartition(".")[2]
        if attribute == "__main__":
            leave_unloaded(tree, child, path)
            continue
        before = vars(module).get(attribute)
        try:
            importlib.import_module(child)
        except (Exception, SystemExit) as error:
            if fails_everywhere(error, tree):
                tree.raising[child] = nearest_builtin(error)
            else:
                leave_unloaded(tree, child, path)
            continue
        if before is not None and before is not vars(module).get(attribute):
            tree.shadowed[name, attribute] = before
        import_below(tree, child)


def import_tree(package: str, dependencies: tuple[str, ...]) -> Tree:
    eager = {name for name in sys.modules if within(name, package)}
    tree = Tree(package, dependencies, eager=eager)
    import_below(tree, package)
    failed = {*tree.raising, *tree.unloadable}
    first_names: dict[int, str] = {}
    modules = [
        (name, module)
        for name, module in sys.modules.items()
        if within(name, package) and isinstance(module, ModuleType) and name not in failed
    ]
    # A module registered under several names belongs to the one that it calls itself.
    for name, module in sorted(modules, key=lambda pair: (pair[1].__name__ != pair[0], pair[0])):
        first = first_names.setdefault(id(module), name)
        if first == name:
            tree.loaded[name] = module
        else:
            tree.aliases[name] = first
    return tree

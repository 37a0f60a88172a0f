"""Imports the case, with the project's code as it stands and the environment's packages."""

import hashlib
import importlib
import importlib.util
import inspect
import os
import site
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, cast

from . import mounts
from .report import Case, Request, Unavailable


def set_search_path(request: Request) -> None:
    # The first entry is the folder of this package.
    standard = sys.path[1:]
    sys.path[:] = request.search_path + standard
    for folder in request.sites:
        add_site(folder, is_system=folder in request.system_sites)
    # The interpreter's own quack is no part of an environment that has none.
    found = PathFinder.find_spec("quack")
    if found and (found.origin or "").startswith(tuple(request.system_sites)):
        sys.modules["quack"] = None  # type: ignore[assignment]
    # Some libraries compile in worker processes.
    os.environ["PYTHONPATH"] = os.pathsep.join(one for one in sys.path if one not in standard)
    # The DSL parses the command line.
    sys.argv[:] = [request.case.file if request.case else "pytest"]
    mounts.install(request.mounts)

    write_bytecode = SourceFileLoader.set_data

    def write_outside_project(self: SourceFileLoader, path: str, *rest: Any, **mode: Any) -> None:
        if path.startswith(tuple(request.sites)):
            write_bytecode(self, path, *rest, **mode)

    SourceFileLoader.set_data = write_outside_project  # type: ignore[method-assign]


def add_site(folder: str, is_system: bool) -> None:
    """As `site.addsitedir` does, except that the interpreter's own DSL stays out of the way."""
    sys.path.append(folder)
    for file in sorted(Path(folder).glob("*.pth")):
        if not (is_system and file.name.startswith("nvidia_cutlass_dsl")):
            site.addpackage(folder, file.name, set(sys.path))


def after_import(name: str, action: Callable[[], None]) -> None:
    """Waits for the case to import a module, since it may first set variables that this reads."""
    if ImportWatcher not in sys.meta_path:
        sys.meta_path.insert(0, ImportWatcher)
    ImportWatcher.actions.setdefault(name, []).append(action)


class ImportWatcher:
    actions: ClassVar[dict[str, list[Callable[[], None]]]] = {}

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in cls.actions else None
        if spec is None or not spec.origin:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            for action in cls.actions[name]:
                action()

        loader.exec_module = execute_and_act
        return spec


def load_case(named: Case) -> Callable[[], object]:
    # Under the name that it has in its package, so that relative imports work.
    file = Path(named.file)
    module = importlib.import_module(named.module) if named.module else import_script(file)
    case = getattr(module, named.function, None)
    if not callable(case):
        raise Unavailable(f"{file.name} has no function `{named.function}`")
    if inspect.iscoroutinefunction(case):
        raise Unavailable(f"`{named.function}` is async; a case is an ordinary function")
    try:
        inspect.signature(case).bind()
    except TypeError as error:
        raise Unavailable(f"a case takes no arguments, but this one is {error}") from None
    return cast("Callable[[], object]", case)


def import_script(file: Path) -> ModuleType:
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_case"
    loader = SourceFileLoader(name, str(file))
    spec = cast("ModuleSpec", importlib.util.spec_from_file_location(name, file, loader=loader))
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def project_path(file: str, request: Request) -> str | None:
    """The path below the project's root, unless the file is not the project's."""
    if (workspace := request.workspace) and not request.checkout:
        # Resolving a link, or an absolute path, leads from the copy to the working tree.
        original = request.root.replace(workspace.copy, workspace.original, 1)
        is_private = file.startswith(tuple(workspace.private))
        if not is_private and (path := path_below(original, file, request)):
            return path
    return path_below(request.root, file, request)


def path_below(folder: str, file: str, request: Request) -> str | None:
    path, top = Path(file), Path(folder)
    foreign = [*request.sites, sys.base_prefix, str(Path(__file__).parent), request.root]
    # A project may hold its cache or its Python, and may itself lie below /usr.
    if any(path.is_relative_to(one) and not top.is_relative_to(one) for one in foreign):
        return None
    return path.relative_to(top).as_posix() if path.is_relative_to(top) else None


def imported_files() -> list[str]:
    # Plain attribute access would make a lazy module load.
    files = (inspect.getattr_static(one, "__file__", None) for one in list(sys.modules.values()))
    return [file for file in files if isinstance(file, str) and Path(file).is_file()]


def project_sources(request: Request) -> dict[str, str]:
    """A digest of each of the project's files that was imported."""
    return {
        path: hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        for file in imported_files()
        if (path := project_path(file, request))
    }


def refuse_working_tree(request: Request) -> None:
    for file in imported_files():
        if request.checkout and (path := path_below(request.checkout, file, request)):
            raise Unavailable(f"the old revision imported the working tree's {path}")

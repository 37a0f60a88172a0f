"""Keeps a job's writes in its copy of the project, and other releases' kernels out of the job.

The binary makes the copy, and links to whatever is too large to copy. Before Python writes through
such a link, the link is replaced: a file by a copy of it, and a folder by a folder of links.
"""

import functools
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from . import activity
from .loading import after_import
from .report import Request, Workspace

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each of Python's audit events, the places of the paths among its arguments. The first kind
# changes what a link leads to, and the second only the link itself.
CHANGES_CONTENT = dict.fromkeys(
    (
        "open",
        "os.chdir",
        "os.chmod",
        "os.mkdir",
        "os.truncate",
        "os.utime",
        "shutil.rmtree",
        "sqlite3.connect",
    ),
    (0,),
)
CHANGES_NAME = {
    "os.link": (1,),
    "os.remove": (0,),
    "os.rename": (0, 1),
    "os.rmdir": (0,),
    "os.symlink": (1,),
}
EVENTS = CHANGES_CONTENT | CHANGES_NAME

_workspace: Workspace | None = None


def enter(workspace: Workspace, request: Request) -> None:
    global _workspace
    _workspace = workspace
    writes = Writes(workspace, request)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in EVENTS and (event != "open" or arguments[2] & WRITING):
            for place in EVENTS[event]:
                writes.prepare(event, arguments[place])

    sys.addaudithook(audit)
    after_import("torch", announce_saves)


def announce_saves() -> None:
    """`torch.save` opens its file in native code, where no audit event is raised."""
    writer = sys.modules["torch.serialization"]._open_zipfile_writer_file
    initialise = writer.__init__

    @functools.wraps(initialise)
    def wrapper(self: Any, name: Any) -> None:
        sys.audit("open", name, "w", os.O_WRONLY)
        initialise(self, name)

    writer.__init__ = wrapper


def as_in_checkout(text: str) -> str:
    """Each job has another copy, and its ids and messages must be those of every other job."""
    return text.replace(_workspace.copy, _workspace.original.rstrip(os.sep)) if _workspace else text


def refuse_foreign_kernel(file: str, request: Request) -> None:
    """A library's cache may hold what another release compiled, or another version of the code."""
    path, seen = Path(file).resolve(), activity.current
    if not _workspace or not path.is_file() or is_below(path, request.sites):
        return
    written = path.stat().st_mtime
    if is_below(path, _workspace.private):
        is_own = written > Path(_workspace.stamp).stat().st_mtime
    else:
        is_own = bool(seen.compiled) and written >= seen.started
    if not is_own:
        seen.loads_foreign_kernel = True
        activity.refuse(
            f"it loads {as_in_checkout(str(path))}, which this release did not compile; "
            "clear that cache, or turn it off"
        )


class Writes:
    def __init__(self, workspace: Workspace, request: Request) -> None:
        self.workspace, self.request = workspace, request
        # The cache may lie inside the checkout.
        self.free = [*workspace.private, *request.sites, request.outputs]

    def prepare(self, event: str, given: object) -> None:
        if not isinstance(given, (str, bytes, os.PathLike)):
            return
        path = Path(os.fsdecode(given)).absolute()
        changed = path if event in CHANGES_CONTENT else path.parent
        if changed.is_relative_to(self.workspace.copy):
            self.unshare(changed)
        elif self.request.arch and is_below(changed, [self.workspace.checkout]):
            is_harmless = event == "os.chdir" or (event == "os.mkdir" and path.exists())
            if not is_harmless and not is_below(changed, self.free):
                activity.refuse(f"it would write made-up values to {path}, in your checkout")

    def unshare(self, path: Path) -> None:
        place = Path(self.workspace.copy)
        for part in path.relative_to(place).parts:
            place = place.parent if part == ".." else place / part
            if not place.is_relative_to(self.workspace.copy):
                return
            if place.is_symlink() and place.resolve().is_relative_to(self.workspace.copy):
                self.unshare(place := place.resolve())
            elif place.is_symlink() and not is_below(place, self.workspace.private):
                self.replace_link(place)

    def replace_link(self, link: Path) -> None:
        import fcntl

        # The job's other workers run in the same copy.
        with Path(self.workspace.stamp).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            target, draft = link.resolve(), link.with_name(f".{link.name}.draft")
            if link.is_symlink() and target.is_dir():
                draft.mkdir()
                for entry in target.iterdir():
                    (draft / entry.name).symlink_to(entry)
                link.unlink()
                draft.rename(link)
            elif link.is_symlink() and target.is_file():
                Path(shutil.copy2(target, draft)).replace(link)


def is_below(path: Path, folders: list[str]) -> bool:
    return any(path.resolve().is_relative_to(Path(folder).resolve()) for folder in folders)

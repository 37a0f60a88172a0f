"""Tells a project's tests from the library that they test."""

import sysconfig
import traceback
from pathlib import Path

from .report import Request

TEST_FOLDERS = {"test", "tests", "testing"}
TEST_MODULES = {"conftest", "testing", "tests"}
# Tests and libraries both call these, so their frames belong to whoever made the call.
SHARED_TOOLS = {
    "_pytest",
    "expecttest",
    "hypothesis",
    "jax",
    "numpy",
    "parameterized",
    "pluggy",
    "torch",
    "triton",
}
RUNNER = Path(__file__).parent
STANDARD_LIBRARY = sysconfig.get_path("stdlib")

# The files that pytest has collected, whatever their names.
collected: set[str] = set()


def is_test_code(file: str, request: Request) -> bool:
    """Whether it is the case's file, a test, or a helper of tests."""
    if file in collected or (request.case and file == request.case.file):
        return True
    path = inner_path(file, request)
    name = path.stem
    is_named_so = name.startswith("test_") or name.endswith("_test") or name in TEST_MODULES
    return is_named_so or not TEST_FOLDERS.isdisjoint(path.parts[:-1])


def is_library_code(file: str, request: Request) -> bool:
    path = inner_path(file, request)
    is_python = file.startswith("<") or (
        file.startswith(STANDARD_LIBRARY) and not file.startswith(tuple(request.sites))
    )
    if is_python or Path(file).is_relative_to(RUNNER) or is_test_code(file, request):
        return False
    return path.parts[0] not in SHARED_TOOLS and not path.parts[0].startswith("pytest_")


def has_library_frame(error: BaseException, request: Request) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(is_library_code(frame.f_code.co_filename, request) for frame, _ in frames)


def inner_path(file: str, request: Request) -> Path:
    """The path below an install or the project. The folders above those say nothing of it."""
    path = Path(file)
    tops = [top for top in (*request.sites, request.root) if path.is_relative_to(top)]
    return path.relative_to(max(tops, key=len)) if tops else Path(path.name)

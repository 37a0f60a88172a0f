"""What became of one test, as the binary reads it."""

import os
import re
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import activity, failures
from ..no_gpu.errors import is_for_want_of_results
from ..report import Compiled, Failure, Kernel, Output, Request

LOG_CHARACTERS = 8000
# What `pytest.importorskip` says.
NOT_IMPORTED = re.compile(r"No module named '(\w+)'")


def id_of(node: Any) -> str:
    """The id that selects a test from the working folder.

    pytest's own starts at the folder of its settings, which is another in a copy of the project.
    """
    path = Path(os.path.relpath(node.path, node.config.invocation_params.dir)).as_posix()
    _, separator, name = node.nodeid.partition("::")
    return "" if path == "." or node is node.session else f"{path}{separator}{name}"


@dataclass
class Test:
    id: str
    # `passed`, `skipped`, `failed`, `stopped` for want of a kernel's results, or `unsupported`.
    outcome: str = "passed"
    # Why it did not pass.
    failure: Failure | None = None
    log: str = ""
    # It is a file or a folder that could not be collected, and stands for all its tests.
    is_collection: bool = False
    compiled: list[Compiled] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    launches: int = 0
    outputs: list[Output] = field(default_factory=list)
    caught: list[Failure] = field(default_factory=list)

    def skip(self, reason: str, skipping: Any, request: Request) -> None:
        missing = NOT_IMPORTED.search(reason)
        self.outcome = "skipped"
        message = reason.removeprefix("Skipped: ").strip().partition("\n")[0]
        self.failure = Failure("unavailable", message, missing_module=missing and missing[1])
        # Tests often skip when the library fails to import, which would hide a release's break.
        hidden = skipping and skipping.value.__context__
        if hidden and (failure := failures.describe(hidden, request)).is_in_library:
            self.failure, self.log = failure, failures.log_of(hidden, request)[-LOG_CHARACTERS:]

    def fail(self, error: BaseException, request: Request) -> None:
        is_stopped = request.arch and is_for_want_of_results(error, request)
        self.outcome = "stopped" if is_stopped else "failed"
        # This is how a library says that its CUDA extension has not been built.
        if isinstance(error, NotImplementedError) and not failures.is_compile_error(error):
            self.outcome = "unsupported"
        self.failure = failures.describe(error, request)
        self.log = failures.log_of(error, request)[-LOG_CHARACTERS:]
        if self.failure.message == "AssertionError":
            # pytest does not explain assertions here, so the assertion must speak for itself.
            self.failure.message += f": {traceback.extract_tb(error.__traceback__)[-1].line}"
        is_own = self.failure.kind == "exception" and not self.failure.is_in_library
        if activity.current.has_child and is_own and not self.is_collection:
            self.outcome = "unsupported"
            self.failure.message = f"it started a process that has no GPU: {self.failure.message}"

    def add_activity(self, request: Request) -> None:
        seen = activity.current
        self.compiled, self.kernels, self.outputs = seen.compiled, seen.kernels, seen.outputs
        if seen.refusal:
            self.fail(seen.refusal, request)
        if self.outcome != "failed":
            self.caught = [failures.describe(error, request) for error in seen.errors[:1]]

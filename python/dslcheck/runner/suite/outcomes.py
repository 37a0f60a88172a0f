"""What became of one test, as the binary reads it."""

import re
import traceback
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .. import activity, failures
from ..loading import project_path
from ..no_gpu.errors import is_for_want_of_results, may_need_real_values
from ..report import Cause, Compiled, Failure, Kernel, Output, Request

LOG_CHARACTERS = 8000
# What `pytest.importorskip` says.
NOT_IMPORTED = re.compile(r"No module named '(\w+)'")


class Outcome(str, Enum):
    """The binary makes a status of this, by what became of the same test elsewhere."""

    # From the best to the worst.
    PASSED = "passed"
    SKIPPED = "skipped"
    # It could not go on without a kernel's results.
    STOPPED = "stopped"
    # It asked for something that is not implemented here.
    UNSUPPORTED = "unsupported"
    FAILED = "failed"


@dataclass
class Test:
    id: str
    outcome: Outcome = Outcome.PASSED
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
    # The project's files through which it reached the DSL, or that define what it compiled.
    files: list[str] = field(default_factory=list)
    loads_foreign_kernel: bool = False

    def add_outcome(self, outcome: Outcome, failure: Failure, log: str) -> None:
        """Each phase and each subtest has an outcome, and the first of the worst is the test's."""
        if severity(outcome, failure) > severity(self.outcome, self.failure):
            self.outcome, self.failure, self.log = outcome, failure, log[-LOG_CHARACTERS:]

    def finish_call(self) -> None:
        """That some subtests skipped themselves does not take from what the others compiled."""
        seen = activity.current
        is_plain_skip = self.outcome is Outcome.SKIPPED and not self.log
        if is_plain_skip and (seen.launches or seen.compiled):
            self.outcome, self.failure = Outcome.PASSED, None

    def skip(self, reason: str, skipping: Any, request: Request) -> None:
        missing = NOT_IMPORTED.search(reason)
        message = reason.removeprefix("Skipped: ").strip().partition("\n")[0]
        failure = Failure(Cause.UNAVAILABLE, message, missing_module=missing and missing[1])
        # Tests often skip when the library fails to import, which would hide a release's break.
        hidden = skipping and skipping.value.__context__
        if hidden and (cause := failures.describe(hidden, request)).is_in_library:
            self.add_outcome(Outcome.SKIPPED, cause, failures.log_of(hidden, request))
        else:
            self.add_outcome(Outcome.SKIPPED, failure, "")

    def fail(self, error: BaseException, request: Request) -> None:
        seen, cause = activity.current, failures.underlying(error, request)
        failure = failures.describe(cause, request)
        if failure.message == "AssertionError":
            # pytest does not explain assertions here, so the assertion must speak for itself.
            failure.message += f": {traceback.extract_tb(cause.__traceback__)[-1].line}"
        is_own = failure.kind is Cause.EXCEPTION and not failure.is_in_library
        if self.is_collection:
            outcome = Outcome.FAILED
        elif seen.has_child and is_own:
            outcome = Outcome.UNSUPPORTED
            failure.message = f"it started a process that has no GPU: {failure.message}"
        elif isinstance(error, NotImplementedError) and not failures.is_compile_error(error):
            # This is how a library says that its CUDA extension has not been built.
            outcome = Outcome.UNSUPPORTED
        else:
            outcome = Outcome.STOPPED if is_for_want_of_results(error, request) else Outcome.FAILED
        seen.needs_second_try |= may_need_real_values(error, request)
        self.loads_foreign_kernel = seen.loads_foreign_kernel
        self.add_outcome(outcome, failure, failures.log_of(error, request))

    def add_activity(self, request: Request) -> None:
        seen = activity.current
        self.compiled, self.kernels, self.launches = seen.compiled, seen.kernels, seen.launches
        self.outputs += seen.outputs
        files = [project_path(file, request) for file in seen.files]
        self.files = sorted(set(filter(None, [*files, *(one.path for one in seen.kernels)])))
        if seen.thread_error:
            self.fail(seen.thread_error, request)
        if seen.refusal:
            # Whatever else went wrong may have come of the refusal.
            self.outcome, self.failure = Outcome.PASSED, None
            self.fail(seen.refusal, request)
        if self.outcome is not Outcome.FAILED:
            self.caught = [failures.describe(error, request) for error in seen.errors[:1]]


def severity(outcome: Outcome, failure: Failure | None) -> tuple[int, bool]:
    return list(Outcome).index(outcome), failure is not None and failure.kind is Cause.EXCEPTION

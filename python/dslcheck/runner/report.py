"""What the binary asks of the runner, and what it gets back."""

import json
from dataclasses import asdict, dataclass, field
from enum import Enum
from pathlib import Path


class Unavailable(BaseException):
    """The case cannot be judged here. It passes through the case's own `except Exception`."""


@dataclass
class Case:
    file: str
    # Its dotted name, if it is in a package.
    module: str | None
    function: str


@dataclass
class Suite:
    arguments: list[str]
    is_sampled: bool
    # The ids of the tests to run, where an earlier run has chosen them.
    only: list[str] | None
    # The ids of tests that the sample must hold.
    also: list[str]
    # The folder in which the workers of one run share out tests and compiles.
    shared: str
    # The file to which this worker appends what happens.
    events: str
    # A worker that holds more bytes than this between two tests makes way for a new one.
    retire_above: int | None


@dataclass
class Workspace:
    # The job runs in this copy of that folder.
    copy: str
    original: str
    # The user's repository.
    checkout: str
    # The folders that no other job sees.
    private: list[str]
    # A file that was written just before the job began.
    stamp: str


@dataclass
class Request:
    # One of these two is set.
    case: Case | None
    suite: Suite | None
    workspace: Workspace | None
    # The project's files are below this folder.
    root: str
    search_path: list[str]
    # The folders of the packages that are installed under a name other than their place's.
    mounts: dict[str, str]
    # Earlier ones hide later ones.
    sites: list[str]
    # Those of the sites that are the interpreter's own.
    system_sites: list[str]
    # Set when an old revision runs, which must take nothing from there.
    checkout: str | None
    dsl: str
    flavor: str
    quack: str | None
    # Set when the case is only to be compiled.
    arch: str | None
    seconds: float
    import_seconds: float
    outputs: str
    report: str
    stack: str

    @staticmethod
    def read(file: Path) -> "Request":
        fields = json.loads(file.read_text(encoding="utf-8"))
        for name, kind in {"case": Case, "suite": Suite, "workspace": Workspace}.items():
            fields[name] = fields[name] and kind(**fields[name])
        return Request(**fields)


class Cause(str, Enum):
    EXCEPTION = "exception"
    # It says nothing about the release: a GPU or a package is missing.
    UNAVAILABLE = "unavailable"


@dataclass
class Failure:
    kind: Cause
    message: str
    path: str | None = None
    line: int | None = None
    missing_module: str | None = None
    # It came out of the library or the DSL, and not just out of a test's own code.
    is_in_library: bool = False


@dataclass
class Output:
    name: str
    dtype: str
    shape: list[int]
    sha256: str


@dataclass
class Compiled:
    function: str
    # A digest of its device code, if it has any.
    code: str | None


@dataclass
class Kernel:
    # As it is called in Python, such as `Softmax.kernel`.
    name: str
    # As it is called in the cubin.
    symbol: str
    arch: str
    # A digest of the cubin that holds it.
    code: str
    registers: int
    stack_bytes: int
    instructions: int
    # Where it is defined, if that is in the project.
    path: str | None
    line: int | None


@dataclass
class Report:
    file: Path
    is_complete: bool = False
    failure: Failure | None = None
    loaded: dict[str, str] = field(default_factory=dict)
    gpu: str | None = None
    driver: str | None = None
    outputs: list[Output] = field(default_factory=list)
    compiled: list[Compiled] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    # How often a compiled function was called.
    launches: int = 0
    # The checks of results that failed because nothing was launched.
    ignored: list[Failure] = field(default_factory=list)
    # The compiles that failed, where the case caught that and went on.
    caught: list[Failure] = field(default_factory=list)
    # Where the case stopped, for want of a kernel's results.
    stopped: Failure | None = None
    sources: dict[str, str] = field(default_factory=dict)

    def save(self) -> None:
        """Called at each step, so that a crash leaves what was known until then."""
        fields = asdict(self)
        del fields["file"]
        draft = self.file.with_suffix(".draft")
        draft.write_bytes(encode(fields))
        draft.replace(self.file)


def encode(fields: object) -> bytes:
    # A file name or a message may hold bytes that are not UTF-8.
    return json.dumps(fields, ensure_ascii=False).encode(errors="replace")

"""`verify`."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from dslcheck._check import Environment, environment_of
from dslcheck._errors import Error
from dslcheck._values import Json, Several, StrPath, build, listed


@dataclass(frozen=True)
class Kernel:
    """A compiled kernel. `test` is the first that used it, and `None` for a case."""

    name: str
    arch: str
    test: str | None
    registers: int | None
    stack_bytes: int | None
    instructions: int | None


@dataclass(frozen=True)
class Outcome:
    """What became of one test in one environment."""

    id: str
    arch: str | None
    status: str
    message: str | None
    path: str | None
    line: int | None


@dataclass(frozen=True)
class Run:
    """What happened in one environment. `path` and `line` are where your code failed."""

    environment: Environment
    status: str
    message: str
    path: str | None
    line: int | None
    kernels: tuple[Kernel, ...] = field(repr=False)
    tests: tuple[Outcome, ...] = field(repr=False)


@dataclass(frozen=True)
class Verification:
    """`ok` is false if any environment failed, differed or could not be run."""

    ok: bool
    results: tuple[Run, ...]
    notes: tuple[str, ...]


def verify(
    case: StrPath | None = None,
    *,
    pytest: bool | Several = False,
    env: Several = (),
    range: Several = (),
    extras: Several = (),
    groups: Several = (),
    flavors: Several = (),
    arch: Several = (),
    pre: bool = False,
    all: bool = False,
    all_tests: bool = False,
    compile_only: bool = False,
    deny_spills: bool = False,
    against: str | None = None,
    baseline: str | None = None,
    record: StrPath | None = None,
    compare: Several = (),
    with_: Several = (),
    no_deps: bool = False,
    wheels: StrPath | None = None,
    system_site_packages: bool = False,
    python: StrPath | None = None,
    timeout: float | None = None,
    memory: float | None = None,
    jobs: int | None = None,
) -> Verification:
    """Runs or compiles a case, or the project's tests, on real releases. It installs those.

    The other arguments are the command's flags. It runs in a child process, and prints nothing.

    Args:
        case: A function, as `"tests/case.py:attention"`.
        pytest: `True` takes the project's tests as the cases. So do pytest's own arguments.
        env: Such as `"4.5.2/cu12"`. The default is those that `dslcheck matrix` lists.

    Raises:
        Error: Nothing could be run. An environment that is `unavailable` is a result.
    """
    switches = {
        "pytest": pytest is not False,
        "pre": pre,
        "all": all,
        "all-tests": all_tests,
        "compile-only": compile_only,
        "deny-spills": deny_spills,
        "no-deps": no_deps,
        "system-site-packages": system_site_packages,
    }
    lists = {
        "env": env,
        "range": range,
        "extra": extras,
        "group": groups,
        "flavor": flavors,
        "arch": arch,
        "compare": compare,
        "with": with_,
    }
    values = {
        "against": against,
        "baseline": baseline,
        "record": record,
        "wheels": wheels,
        "python": python,
        "timeout": timeout,
        "memory": memory,
        "jobs": jobs,
    }
    arguments = [f"--{name}" for name, is_set in switches.items() if is_set]
    arguments += [f"--{name}={value}" for name, given in lists.items() for value in listed(given)]
    arguments += [f"--{name}={value}" for name, value in values.items() if value is not None]
    arguments += [] if case is None else [os.fspath(case)]
    rest = [] if isinstance(pytest, bool) else listed(pytest)
    return _run([*arguments, *(["--", *rest] if rest else [])])


def _run(arguments: list[str]) -> Verification:
    # This very package is started, even where the working folder has another of its name.
    home = str(Path(__file__).parents[1])
    start = f"import sys; sys.path[0] = {home!r}; import dslcheck.__main__ as it; exit(it.main())"
    command = [sys.executable, "-c", start, "verify", "--format=json", *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if not done.stdout:
        raise Error(done.stderr.partition("error: ")[2].strip() or done.stderr.strip())
    data: Json = json.loads(done.stdout)
    environments = [environment_of(one) for one in data["environments"]]
    results = tuple(
        build(
            Run,
            one,
            environment=environments[one["environment"]],
            kernels=tuple(build(Kernel, kernel) for kernel in one["kernels"]),
            tests=tuple(build(Outcome, test) for test in one.get("tests") or ()),
        )
        for one in data["results"]
    )
    return Verification(done.returncode == 0, results, tuple(data["notes"]))

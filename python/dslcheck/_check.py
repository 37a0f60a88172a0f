"""`check` and `compat`."""

import json
import os
import sys
from dataclasses import dataclass, field
from typing import Literal

from dslcheck import _native
from dslcheck._values import Json, Several, StrPath, build, listed


@dataclass(frozen=True)
class Environment:
    """One installable combination."""

    dsl: str
    flavor: Literal["cu12", "cu13"]
    quack: str | None
    releases: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """In a result of `verify`, the name and release of each other package that was chosen."""


@dataclass(frozen=True)
class Finding:
    """One cause at one site. `curable` means that other releases would avoid it."""

    rule: str
    level: Literal["error", "warning"]
    path: str
    line: int
    column: int
    symbol: str
    message: str
    notes: tuple[str, ...]
    help: str | None
    curable: bool
    environments: tuple[Environment, ...] = field(repr=False)
    releases: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """For each other package that it depends on, such as apache-tvm-ffi, where it happens."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.level}[{self.rule}]: {self.message}"


@dataclass(frozen=True)
class Advice:
    """A range that works as the code stands."""

    requirements: tuple[str, ...]
    flavors: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """A check's result. `advice` is `None` if nothing needs narrowing, or nothing works."""

    findings: tuple[Finding, ...]
    advice: Advice | None
    """The widest range that works."""
    environments: tuple[Environment, ...] = field(repr=False)
    newest_advice: Advice | None = None
    """The range with the newest releases that work, if the widest lacks them."""
    supported_advice: tuple[tuple[str, ...], ...] | None = None
    """A value for the `supported` setting, if no one range keeps all that works."""
    conflict: str | None = None
    """If nothing works, the requirements that together rule it out."""

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.level == "error")

    @property
    def ok(self) -> bool:
        """Whether there is no error. There may be warnings."""
        return not self.errors


@dataclass(frozen=True)
class Pin:
    """A requirement that `compat` narrowed. `old` is `None` if it was added after that line."""

    path: str
    line: int
    old: str | None
    new: str


@dataclass(frozen=True)
class Repair:
    """What `compat` changed, or would change."""

    files: tuple[str, ...]
    edits: tuple[tuple[str, int], ...]
    """What is done, and at how many sites."""
    remarks: tuple[str, ...]
    diff: bytes = field(repr=False)
    """For `git apply`. It has each file's own encoding."""
    after: Report
    """The check of the repaired code."""
    pins: tuple[Pin, ...] = ()
    not_pinned: tuple[str, ...] = ()
    """Which requirements `pin` left as they are, and why."""


def check(
    paths: Several = (),
    *,
    range: Several = (),
    extras: Several = (),
    groups: Several = (),
    installed: bool | StrPath = False,
    flavors: Several = (),
    arch: Several = (),
    pre: bool = False,
    baseline: bool | StrPath = True,
    since: str | None = None,
    quiet: bool = False,
) -> Report:
    """Finds the lines that break in some allowed release. It never runs the code.

    Args:
        paths: Files, folders or wheels. The default is the `paths` setting, or `.`.
        range: Requirements, or files with them. The default is the project's own.
        extras: Extras whose requirements count too.
        groups: Dependency groups whose requirements count too.
        installed: Check against what an environment holds; `True` is this interpreter's.
        flavors: `"cu12"`, `"cu13"`, or by default both.
        arch: The architectures that the code is compiled for, such as `"sm_90a"`.
        pre: Check pre-releases too.
        baseline: A file of findings to hide; `True` is the project's, if it has one.
        since: Give only what is new since the work branched off from this git revision.
        quiet: Leave out the warnings.

    Raises:
        Error: The job could not be done, which includes finding nothing to check.
    """
    selection = _selection(paths, range, extras, groups, installed, flavors, arch, pre)
    file = None if isinstance(baseline, bool) else os.fspath(baseline)
    return _report(json.loads(_native.check(selection, baseline is not False, file, since, quiet)))


def compat(
    paths: Several = (),
    *,
    range: Several = (),
    extras: Several = (),
    groups: Several = (),
    flavors: Several = (),
    arch: Several = (),
    pre: bool = False,
    output: StrPath | None = None,
    write: bool = False,
    pin: bool = False,
    deprecated: bool = False,
) -> Repair:
    """Repairs the breaks, with edits and generated adapters. It takes the arguments of `check`.

    Args:
        output: The module for the adapters.
        write: Change the files. Otherwise the result only says what would change.
        pin: Also edit the requirements, for the errors that only a pin cures.
        deprecated: Also repair deprecations.
    """
    selection = _selection(paths, range, extras, groups, False, flavors, arch, pre)
    text, diff = _native.compat(selection, output, write, pin, deprecated)
    data = json.loads(text)
    edits = tuple((what, sites) for what, sites in data["edits"])
    pins = tuple(build(Pin, edit) for edit in data["pins"])
    return build(Repair, data, edits=edits, pins=pins, diff=diff, after=_report(data["after"]))


def _selection(
    paths: Several,
    ranges: Several,
    extras: Several,
    groups: Several,
    installed: bool | StrPath,
    flavors: Several,
    architectures: Several,
    pre: bool,
) -> dict[str, object]:
    return {
        "paths": listed(paths),
        "ranges": listed(ranges),
        "extras": listed(extras),
        "groups": listed(groups),
        "installed": sys.executable if installed is True else installed or None,
        "flavors": listed(flavors),
        "architectures": listed(architectures),
        "pre": pre,
    }


def environment_of(data: Json) -> Environment:
    releases = tuple(data.get("releases", {}).items())
    return Environment(
        data["nvidia-cutlass-dsl"], data["flavor"], data.get("quack-kernels"), releases
    )


def _report(data: Json) -> Report:
    environments = tuple(map(environment_of, data["environments"]))
    findings = tuple(
        build(
            Finding,
            one,
            environments=tuple(environments[at] for at in one["environments"]),
            releases={name: tuple(found) for name, found in one.get("releases", {}).items()},
        )
        for one in data["findings"]
    )
    widest, newest = (data[key] and build(Advice, data[key]) for key in ("advice", "newest_advice"))
    supported = data["supported_advice"] and tuple(map(tuple, data["supported_advice"]))
    return Report(findings, widest, environments, newest, supported, data["conflict"])

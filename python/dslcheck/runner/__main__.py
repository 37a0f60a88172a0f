"""Reads a request, runs its case or its tests, and leaves a report."""

import contextlib
import os
import sys
from pathlib import Path

from . import (
    case,
    containment,
    driver,
    failures,
    no_gpu,
    seeds,
    source_lookups,
    threads,
    uninitialised,
    versions,
    workspace,
)
from .compiles import Compiles
from .loading import after_import, project_sources, refuse_working_tree, set_search_path
from .report import Report, Request
from .suite import worker


def run(request: Request, report: Report) -> None:
    if request.workspace:
        workspace.enter(request.workspace, request)
    threads.watch(request)
    after_import("cutlass", lambda: versions.confirm(request, report))
    after_import("cutlass", Compiles(request).watch)
    if request.arch:
        no_gpu.pretend(request)
    else:
        uninitialised.zero_on_import()
    seeds.seed_on_import()
    source_lookups.remember()
    if request.case:
        case.run(request.case, request, report)
    if request.suite:
        worker.run(request.suite, request)
    refuse_working_tree(request)
    # The code may never import the DSL, and its result must still belong to this environment.
    __import__("cutlass")
    versions.confirm(request, report)


def main(request_file: str) -> None:
    request = Request.read(Path(request_file))
    report = Report(Path(request.report))
    containment.contain(Path(request.stack))
    set_search_path(request)
    try:
        run(request, report)
    except BaseException as error:
        print(failures.log_of(error, request), end="", file=sys.__stderr__)
        report.failure = failures.describe(error, request)
    if not request.arch:
        report.gpu, report.driver = driver.gpu(), driver.version()
    report.sources = project_sources(request)
    report.is_complete = True
    report.save()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    # Native libraries may crash in their exit handlers, and threads may never end.
    os._exit(0)

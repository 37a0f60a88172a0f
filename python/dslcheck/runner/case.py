"""Runs a case: a function with no arguments, whose result is what gets compared."""

import sys
from collections.abc import Callable
from pathlib import Path

from . import activity, containment, driver, failures, outputs, seeds
from .loading import load_case
from .no_gpu.errors import is_for_want_of_results, may_need_real_values
from .report import Case, Report, Request, Unavailable


def run(case: Case, request: Request, report: Report) -> None:
    try:
        with containment.time_limit(request.import_seconds):
            function = load_case(case)
        with containment.time_limit(request.seconds):
            seeds.seed_for_call()
            if request.arch:
                compile_only(function, request, report)
            else:
                returned = function()
                driver.synchronize()
    finally:
        seen = activity.current
        report.compiled, report.kernels = seen.compiled, seen.kernels
        report.launches, report.ignored = seen.launches, seen.ignored
    if seen.refusal:
        raise seen.refusal
    if seen.thread_error and not is_for_want_of_results(seen.thread_error, request):
        raise seen.thread_error
    for error in seen.errors:
        print(failures.log_of(error, request), file=sys.__stderr__)
        report.caught.append(failures.describe(error, request))
    if not request.arch:
        if not seen.launches and (why := failures.unusable_torch()):
            raise Unavailable(f"it launched nothing, and {why}")
        report.outputs = outputs.save(returned, Path(request.outputs))


def compile_only(function: Callable[[], object], request: Request, report: Report) -> None:
    """Takes the case as far as it can go when no kernel is launched."""
    try:
        function()
    except Exception as error:
        if may_need_real_values(error, request):
            activity.current.needs_second_try = True
        elif is_for_want_of_results(error, request):
            # What it compiled until then stands.
            report.stopped = failures.describe(error, request)
        else:
            raise
    if activity.current.needs_second_try:
        activity.begin_second_try()
        seeds.seed_for_call()
        compile_only(function, request, report)
    elif activity.current.errors and not activity.current.compiled:
        raise activity.current.errors[0]

"""Keeps the errors that end a thread, which would otherwise only be printed."""

import threading
from typing import Any

from . import activity, failures
from .report import Request


def watch(request: Request) -> None:
    print_error = threading.excepthook

    def keep(ending: Any) -> None:
        print_error(ending)
        if not isinstance(error := ending.exc_value, Exception):
            return
        # Other packages have threads of their own, which are no concern of the project's.
        failure = failures.describe(error, request)
        if failures.is_compile_error(error) or (failure.is_in_library and failure.path):
            activity.current.thread_error = activity.current.thread_error or error

    threading.excepthook = keep

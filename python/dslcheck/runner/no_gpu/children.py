"""Notes when a test starts another Python, in which nothing pretends that there is a GPU."""

import functools
import subprocess
import sys
from multiprocessing.process import BaseProcess
from typing import Any

from .. import activity


def watch() -> None:
    open_process, start_process = subprocess.Popen.__init__, BaseProcess.start

    @functools.wraps(open_process)
    def opening(process: Any, args: Any, *rest: Any, **options: Any) -> None:
        activity.current.has_child |= sys.executable in str(args)
        open_process(process, args, *rest, **options)

    @functools.wraps(start_process)
    def starting(process: Any) -> None:
        activity.current.has_child = True
        start_process(process)

    subprocess.Popen.__init__ = opening  # type: ignore[method-assign, assignment]
    BaseProcess.start = starting  # type: ignore[method-assign, assignment]

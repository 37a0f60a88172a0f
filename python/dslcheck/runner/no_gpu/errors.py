"""Tells an error that a GPU would have seen too from one that comes of launching nothing."""

import traceback

from .. import activity, failures
from ..origins import is_library_code
from ..report import Request

# How a missing or changed name shows.
BREAKS = (AttributeError, ImportError, NameError, TypeError)


def is_for_want_of_results(error: BaseException, request: Request) -> bool:
    """Such as dividing by a sum that no kernel has computed."""
    seen = activity.current
    if not seen.has_skipped or failures.is_compile_error(error):
        return False
    if isinstance(error, BREAKS):
        return seen.has_lost_result and "NoneType" in str(error)
    innermost = traceback.extract_tb(error.__traceback__)[-1]
    is_meant = isinstance(error, AssertionError) or (innermost.line or "").startswith("raise ")
    return not (is_meant and is_library_code(innermost.filename, request))

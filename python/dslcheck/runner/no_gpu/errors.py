"""Tells an error that a GPU would have seen too from one that comes of launching nothing."""

import re
import sys
import traceback

from .. import activity, failures
from ..origins import inner_path, is_library_code, is_test_code
from ..report import Request

# How a missing or changed name shows.
BREAKS = (AttributeError, ImportError, NameError, TypeError)
# What an operation raises when it is given a wrong number.
OF_VALUES = (AssertionError, LookupError, RuntimeError, ValueError)
COMPARISON = re.compile(r"(assert|check)\w*(close|equal|similar)", re.IGNORECASE)


def note_read(is_made_up: bool) -> None:
    """Python is being handed a value from the GPU, and may now go wrong over it."""
    seen = activity.current
    seen.has_skipped |= is_made_up
    if not seen.has_skipped:
        return
    callers = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
    if not any(COMPARISON.search(code.co_name) for code in callers):
        seen.has_read = True
        seen.readers_of_made_up.update(callers if is_made_up else ())


def is_for_want_of_results(error: BaseException, request: Request) -> bool:
    """Such as dividing by a sum that no kernel has computed."""
    seen, error = activity.current, failures.underlying(error, request)
    if not seen.has_skipped or failures.is_compile_error(error):
        return False
    if isinstance(error, BREAKS):
        return seen.has_lost_result and "NoneType" in str(error)
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    for code in reversed(codes):
        if is_test_code(code.co_filename, request) and not is_tool(code.co_filename, request):
            return True
        if is_library_code(code.co_filename, request):
            break
    else:
        return True

    if "cutlass" in inner_path(code.co_filename, request).parts[:3]:
        return False
    if code is codes[-1] and failures.is_deliberate(error):
        return code in seen.readers_of_made_up
    if isinstance(error, KeyError) and any(isinstance(key, str) for key in error.args):
        return False
    is_comparing = any(COMPARISON.search(inner.co_name) for inner in codes[codes.index(code) :])
    is_of_values = isinstance(error, OF_VALUES) and (seen.has_read or is_comparing)
    return is_of_values or isinstance(error, ArithmeticError)


def is_tool(file: str, request: Request) -> bool:
    """`torch.testing` is named like test code, but a library may call it too."""
    return file.startswith(tuple(request.sites))


def may_need_real_values(error: BaseException, request: Request) -> bool:
    """Whether the library may have refused the zeros that stand for a large tensor's values."""
    seen, error = activity.current, failures.underlying(error, request)
    if seen.computes_more or not seen.readers_of_made_up:
        return False
    is_break = isinstance(error, BREAKS) or failures.is_compile_error(error)
    return not is_break and failures.describe(error, request).is_in_library

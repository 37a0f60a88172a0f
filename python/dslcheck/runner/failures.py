"""Turns an exception into a failure at the user's line, and tells whose fault it is."""

import dis
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from . import activity, driver
from .loading import project_path
from .origins import has_library_frame, is_test_code
from .report import Cause, Failure, Request, Unavailable
from .workspace import as_in_checkout

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
PYTEST_FRAME = re.compile(r'  File "([^"]*[/\\](_pytest|pluggy)[/\\]|<frozen importlib)')
# What the driver's callers say.
NO_DRIVER = re.compile(
    r"libcuda\.so|nvcuda\.dll|ErrorNoDevice|ERROR_NO_DEVICE|CudaDriverDependency|NVIDIA driver"
    r"|not compiled with CUDA|No CUDA GPUs|libnvidia-ml|'nvidia-smi'|ERROR_NOT_INITIALIZED"
    r"|ERROR_SYSTEM_(NOT_READY|DRIVER_MISMATCH)|cudaGetDeviceCount|with GPUs, no GPUs found"
    r"|hasPrimaryContext",
    re.IGNORECASE,
)
# That, and what a case's own check tends to say.
NO_GPU = re.compile(
    rf"{NO_DRIVER.pattern}|cuda\.is_available"
    r"|(no|needs? a|requires?( a)?) (CUDA|GPU)\b(?! with| \d)"
    r"|(CUDA|GPU)( device)? (is )?(required|needed|not available|unavailable)",
    re.IGNORECASE,
)
OLD_DRIVER = re.compile(
    r"InsufficientDriver|driver (version is insufficient|on your system is too old)"
)
# First lines under which the DSL reports failures of any kind, with the cause further down.
ENVELOPE = re.compile(
    r"internal DSL problem|could not build valid IR|\[Internal Error\]|🧊|Runtime Crash"
    r"|compiler pass failed$"
)
DETAIL = re.compile(
    r"\W*(?:(?:error|detail|cause|caused exception|unknown): +)+(.*[^:])$", re.IGNORECASE
)
LONGEST_MESSAGE = 400


def describe(error: BaseException, request: Request) -> Failure:
    if isinstance(error, Unavailable):
        failure = Failure(Cause.UNAVAILABLE, str(error))
    else:
        failure = classify(error, request)
    failure.is_in_library = is_compile_error(error) or has_library_frame(error, request)
    # The DSL wraps what traced code raises, and the original is nearest to the fault.
    for link in chain(error):
        places = [(one.filename, one.lineno) for one in traceback.extract_tb(link.__traceback__)]
        if isinstance(link, SyntaxError):
            places.append((link.filename or "", link.lineno))
        for file, line in places:
            if path := project_path(file, request):
                failure.path, failure.line = path, line
                if failure.kind is Cause.EXCEPTION:
                    failure.message = headline(link)
    failure.message = as_in_checkout(failure.message)
    return failure


def underlying(error: BaseException, request: Request) -> BaseException:
    """What test code caught, if it only passes that on, as in `except Exception: pytest.fail()`."""
    caught = error.__context__
    if not (caught and caught.__traceback__ and is_deliberate(error)):
        return error
    catcher = caught.__traceback__.tb_frame.f_code
    *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
    is_verdict = type(error).__name__ == "Failed" or raiser.f_code.co_name == "fail"
    is_passed_on = is_verdict or raiser.f_code is catcher
    is_in_test = is_test_code(catcher.co_filename, request)
    return caught if is_passed_on and is_in_test and not isinstance(error, Unavailable) else error


def is_deliberate(error: BaseException) -> bool:
    """Whether `raise` or `assert` made it, and not an operation that went wrong."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return bool(last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS")


def is_compile_error(error: BaseException) -> bool:
    return any(link in activity.current.errors for link in chain(error))


def log_of(error: BaseException, request: Request) -> str:
    """The traceback, without our frames and pytest's, and the long paths of the installs."""
    if isinstance(error, Unavailable):
        return ""
    own = f'  File "{Path(__file__).parent}'
    parts = [one for one in traceback.format_exception(error) if not one.startswith(own)]
    log = "".join(part for part in parts if not PYTEST_FRAME.match(part))
    for folder in [*request.sites, request.root]:
        log = log.replace(f'File "{folder}{os.sep}', 'File "')
    return as_in_checkout(log)


def classify(error: BaseException, request: Request) -> Failure:
    if lack := lack_of_gpu(error, request):
        return Failure(Cause.UNAVAILABLE, f"{lack}: {headline(error).split('. ')[0]}")
    if type(error).__name__ in ("SkipTest", "Skipped"):
        return Failure(Cause.UNAVAILABLE, f"it skipped itself: {error}")
    for link in chain(error):
        name = link.name if isinstance(link, ModuleNotFoundError) else None
        if name == "quack":
            cure = "add `--range quack-kernels`, or name its release in `--env`"
            return Failure(Cause.UNAVAILABLE, f"it imports quack; {cure}")
        if name and "." not in name:
            return Failure(Cause.UNAVAILABLE, f"`{name}` is not installed", missing_module=name)
    return Failure(Cause.EXCEPTION, headline(error))


def lack_of_gpu(error: BaseException, request: Request) -> str | None:
    """What the machine lacks, if that is why the error was raised."""
    texts = []
    for link in chain(error):
        texts.append(f"{type(link).__name__} {text_of(link)}")
        if isinstance(link, AssertionError):
            texts += [one.line or "" for one in traceback.extract_tb(link.__traceback__)[-1:]]
    text = "\n".join(texts)
    is_too_old = OLD_DRIVER.search(text)
    if not is_too_old and not NO_GPU.search(text):
        return None
    if request.arch:
        # The code has been told that there is a GPU, so only the driver's own words count.
        return "it needs a GPU" if is_too_old or NO_DRIVER.search(text) else None
    if why := driver.obstacle():
        return "it needs a GPU" if why == driver.NO_GPU else why
    return "it needs a newer driver" if is_too_old else unusable_torch()


def unusable_torch() -> str | None:
    """Why the torch that was imported cannot use the GPU that this machine has."""
    torch = sys.modules.get("torch")
    if torch is None or driver.library() is None:
        return None
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is built without CUDA"
    if int(torch.version.cuda.split(".")[0]) > driver.number("cuDriverGetVersion") // 1000:
        return f"torch {torch.__version__} needs a driver for CUDA {torch.version.cuda}"
    return None


def chain(error: BaseException) -> Iterator[BaseException]:
    """The error, then what caused it. An error that was handled on the way is no cause."""
    link: BaseException | None = error
    seen = set()
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        kept = getattr(link, "cause", None)
        link = link.__cause__ or (kept if isinstance(kept, BaseException) else None)


def headline(error: BaseException) -> str:
    """One line, such as `TypeError: fmax() takes 2 positional arguments`."""
    name = type(error).__name__
    lines = [line.strip() for line in text_of(error).splitlines()]
    first = next((line for line in lines if re.search(r"\w", line)), "")
    if ENVELOPE.search(first):
        causes = list(chain(error))[1:]
        details = [found[1] for line in lines[1:] if (found := DETAIL.match(line))]
        details = [detail for detail in details if not ENVELOPE.search(detail)]
        first = details[0] if details else headline(causes[0]) if causes else first
    first = re.sub(rf"^({name}|error(\[\w+\])?): *", "", first)
    return f"{name}: {first[:LONGEST_MESSAGE]}" if first else name


def text_of(error: BaseException) -> str:
    try:
        return COLOUR.sub("", str(error))
    except Exception:
        return ""

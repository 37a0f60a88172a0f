"""Watches the DSL compile, and decides what becomes of calls to the compiled functions.

The methods that are wrapped are in every release from 4.0, and both `cute.compile` and a plain
call of a traced function go through them.
"""

import functools
import importlib
import inspect
import re
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from . import activity, compile_cache, cubin, driver
from .failures import lack_of_gpu
from .held_back import HeldBack, deferred
from .launches import Launches
from .loading import project_path
from .report import Compiled, Kernel, Request, Unavailable

# How MLIR prints a cubin or a fatbin in an attribute.
IMAGE = re.compile(rb'"((?:\\7FELF|P\\EDU\\BA)[^"]*)"')
# quack puts a digest in the names of the classes that it makes. It differs between releases, and
# kernels are matched by name.
DIGEST = re.compile(r"_(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}(?![0-9a-z])|_\d{16,}")


@dataclass
class Trace:
    """One call of a traced function from plain Python."""

    function: str
    # The name, file and line of each kernel in it, by the kernel's symbol.
    kernels: dict[str, tuple[str, str, int]] = field(default_factory=dict)
    images: list[bytes] | None = None
    is_compiling: bool = False


class Compiles:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.launches = Launches(request)
        # Each thread may be compiling a function of its own.
        self.local = threading.local()

    @property
    def trace(self) -> Any:
        return getattr(self.local, "trace", None)

    def watch(self) -> None:
        try:
            compiler = importlib.import_module("cutlass.base_dsl.compiler").Compiler
            base = importlib.import_module("cutlass.base_dsl.dsl").BaseDSL
            compiler.compile = self.keeping_images(compiler.compile)
            base._func = self.tracing(base._func)
            base.kernel_launcher = self.naming_kernels(base.kernel_launcher)
            for dsl in family(base):
                dsl.compile_and_cache = self.compiling(dsl.compile_and_cache)
            self.launches.watch()
        except (ImportError, AttributeError) as error:
            raise Unavailable(f"this release needs a newer dslcheck: {error}") from None
        # 4.3 and 4.4 ask for a driver that they do not need until a launch.
        compiler._check_cuda_dependencies_once = lambda *_: None

    def tracing(self, call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def wrapper(dsl: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if self.trace:
                return call(dsl, function, *arguments, **keywords)
            self.local.trace = Trace(getattr(function, "__func__", function).__name__)
            callers = (frame.f_code for frame, _ in traceback.walk_stack(inspect.currentframe()))
            codes = filter(None, [getattr(function, "__code__", None), *callers])
            activity.current.files.update(code.co_filename for code in codes)
            try:
                with self.launches.of_plain_call(arguments, keywords):
                    return call(dsl, function, *arguments, **keywords)
            except Exception as error:
                activity.current.errors.append(error)
                raise
            finally:
                self.local.trace = None

        return wrapper

    def naming_kernels(self, launcher: Callable[..., Any]) -> Callable[..., Any]:
        """The launcher makes a decorator, whose result traces a kernel and returns its symbol."""

        def named(body: Any, trace_kernel: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(trace_kernel)
            def wrapper(*arguments: Any, **keywords: Any) -> Any:
                defined = definition(body, arguments)
                result = trace_kernel(*arguments, **keywords)
                if self.trace and isinstance(result, tuple):
                    self.trace.kernels[str(result[-1])] = defined
                return result

            return wrapper

        @functools.wraps(launcher)
        def wrapper(dsl: Any, *arguments: Any, **keywords: Any) -> Any:
            made = launcher(dsl, *arguments, **keywords)
            if arguments and callable(arguments[0]):
                return named(arguments[0], made)
            return lambda body: named(body, made(body))

        return wrapper

    def keeping_images(self, compile_module: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(compile_module)
        def wrapper(compiler: object, module: Any, *arguments: Any, **keywords: Any) -> Any:
            lowered = compile_module(compiler, module, *arguments, **keywords)
            if self.trace:
                images = images_in(module if lowered is None else lowered)
                self.trace.images = list(filter(cubin.has_code, images))
            return lowered

        return wrapper

    def compiling(self, compile_and_cache: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(compile_and_cache)
        def wrapper(dsl: Any, module: Any, *arguments: Any, **keywords: Any) -> Any:
            build = functools.partial(compile_and_cache, dsl, module, *arguments, **keywords)
            # A subclass of the DSL passes the call on to its base.
            if not self.trace or self.trace.is_compiling:
                return build()
            self.trace.is_compiling = True
            try:
                return self.compile(dsl, module, build)
            finally:
                self.trace.is_compiling = False

        return wrapper

    def compile(self, dsl: Any, module: Any, build: Callable[[], Any]) -> Any:
        wanted = self.request.arch
        own = getattr(getattr(dsl, "compile_options", None), "gpu_arch", None)
        arch = str(own or dsl.envar.arch)
        if self.request.case and wanted and arch != wanted:
            activity.refuse(f"the case itself compiles for {arch}; pass `--arch {arch}`")

        found, get_compiled = self.compile_once(dsl, module, build)
        kernels = [self.kernel(resources, arch, code) for resources, code in found]
        function = self.trace.function
        activity.current.compiled.append(Compiled(function, kernels[0].code if kernels else None))
        activity.current.add_kernels(kernels)
        if wanted:
            return HeldBack(get_compiled, lambda: self.launches.skip(kernels))
        if get_compiled() is None:
            why = "it launches a kernel" if kernels else "this release needs one for host code"
            refusal = f"{driver.obstacle() or driver.NO_GPU}, and {why}"
            return HeldBack(get_compiled, lambda: activity.refuse(refusal))
        return self.launches.follow(get_compiled(), kernels)

    def compile_once(
        self, dsl: Any, module: Any, build: Callable[[], Any]
    ) -> tuple[compile_cache.Found, Callable[[], Any]]:
        """What the cubin holds, and a way to get the compiled function."""
        suite, entry = self.request.suite, None
        if suite and self.request.arch:
            entry = compile_cache.Entry(suite.shared, dsl, module, list(self.trace.kernels))
            if (found := entry.read()) is not None:
                return found, deferred(dsl, module, build)
        compiled = self.build(build)
        images = self.trace.images or []
        code = cubin.digest(images)
        found = [(resources, code) for resources in cubin.resources(images)]
        if entry:
            entry.write(found)
        return found, lambda: compiled

    def build(self, build: Callable[[], Any]) -> Any:
        """The compiled function, or `None` if it is compiled but cannot be linked here."""
        self.trace.images = None
        try:
            return build()
        except Exception as error:
            # Before 4.4, the finished code is linked against the driver at once.
            is_unlinked = "Unknown function" in str(error) or lack_of_gpu(error, self.request)
            has_gpu = not self.request.arch and driver.library()
            if self.trace.images is None or not is_unlinked or has_gpu:
                raise
            return None

    def kernel(self, resources: cubin.Resources, arch: str, code: str) -> Kernel:
        symbol = resources.symbol
        name, file, line = self.trace.kernels.get(symbol, (symbol, "", 0))
        path = project_path(file, self.request) if file else None
        return Kernel(name, symbol, arch, code, *resources[1:], path, line if path else None)


def definition(body: Any, arguments: tuple[object, ...]) -> tuple[str, str, int]:
    # 4.1 and 4.2 wrap the function in an object, which drops it once it is called.
    body = inspect.unwrap(getattr(body, "__func__", body))
    code = body.__code__
    is_method = code.co_varnames[:1] == ("self",) and arguments
    owner = f"{type(arguments[0]).__name__}." if is_method else ""
    return DIGEST.sub("", f"{owner}{body.__name__}"), code.co_filename, code.co_firstlineno


def family(base: Any) -> list[Any]:
    return [base, *(one for subclass in base.__subclasses__() for one in family(subclass))]


def images_in(module: Any) -> Iterator[bytes]:
    for operation in module.body.operations:
        if operation.operation.name in ("gpu.binary", "llvm.mlir.global"):
            for text in IMAGE.findall(str(operation).encode()):
                yield unescaped(text)


def unescaped(text: bytes) -> bytes:
    """MLIR writes a byte as a backslash and two hex digits, and a backslash as two."""
    pythonic = text.replace(b"\\\\", b"\\5C").replace(b"\\", b"\\x")
    return pythonic.decode("unicode_escape").encode("latin-1")


# The DSL points its errors at the nearest frame whose module is not one of its own. That must be
# the user's line, and not one of the wrappers here.
__name__ = "cutlass._dslcheck"

"""Sees each call of a compiled function, and in a test keeps what it left in its tensors."""

import contextlib
import ctypes
import functools
import importlib
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import activity, driver, workspace
from .arguments import ArgumentReader
from .held_back import HeldBack
from .report import Kernel, Request

# The attribute in which a compiled function carries its kernels.
KERNELS = "_dslcheck_kernels"
# What the runtime of the releases before 4.3 prints, in place of raising an error.
PRINTED_FAILURE = re.compile(r"call \S+ failed, got error code: \d+")


class Launches:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.is_compile_only = request.arch is not None
        is_comparing = request.suite and not self.is_compile_only
        self.reader = ArgumentReader(request) if is_comparing else None
        self.prints_failures = [int(part) for part in request.dsl.split(".")[:2]] < [4, 3]
        self.followed: set[tuple[type, str]] = set()
        self.local = threading.local()

    def watch(self) -> None:
        runtime: Any = importlib.import_module("cutlass.cute.runtime")
        if self.reader:
            self.reader.remember_sources(runtime._Tensor)
        # A library's own cache loads exported functions, which pass no compiler.
        modules: list[Any] = [runtime, sys.modules.get("cutlass.runtime")]
        for module in modules:
            if module and (load := getattr(module, "load_module", None)):
                module.load_module = self.loading(load)

    def skip(self, kernels: list[Kernel]) -> None:
        activity.current.launches += 1
        activity.current.add_kernels(kernels)
        activity.skip()

    def follow(self, compiled: Any, kernels: list[Kernel]) -> Any:
        """Wraps the methods of its class, so that the code under test keeps the real object."""
        setattr(compiled, KERNELS, kernels)
        kind = type(compiled)
        for name in ("__call__", "run_compiled_program", "to"):
            if hasattr(compiled, name) and (kind, name) not in self.followed:
                self.followed.add((kind, name))
                wrap = self.binding if name == "to" else self.launching
                setattr(kind, name, wrap(getattr(kind, name)))
        return compiled

    def binding(self, to: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(to)
        def wrapper(compiled: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if (kernels := getattr(compiled, KERNELS, None)) is None:
                return to(compiled, *arguments, **keywords)
            require_gpu(kernels)
            return self.follow(to(compiled, *arguments, **keywords), kernels)

        return wrapper

    def launching(self, call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def wrapper(compiled: Any, /, *arguments: Any, **keywords: Any) -> Any:
            launch = functools.partial(call, compiled, *arguments, **keywords)
            if (kernels := getattr(compiled, KERNELS, None)) is None:
                return launch()
            return self.launch(launch, kernels, (arguments, keywords))

        return wrapper

    @contextlib.contextmanager
    def of_plain_call(self, arguments: object, keywords: object) -> Iterator[None]:
        """A plain call hands the compiled function bare addresses, so its tensors are kept here."""
        self.local.given = (arguments, keywords)
        try:
            yield
        finally:
            self.local.given = None

    def launch(self, launch: Callable[[], Any], kernels: list[Kernel], given: Any) -> Any:
        # The wrapped methods call each other.
        if getattr(self.local, "is_launching", False):
            return launch()
        require_gpu(kernels)
        self.local.is_launching = True
        try:
            with printed_failures_raised() if self.prints_failures else contextlib.nullcontext():
                result = launch()
        except Exception as error:
            activity.current.errors.append(error)
            raise
        finally:
            self.local.is_launching = False
        activity.current.launches += 1
        activity.current.add_kernels(kernels)
        if self.reader:
            self.reader.read(*(getattr(self.local, "given", None) or given))
        return result

    def loading(self, load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            for file in [*arguments, *keywords.values()][:1]:
                workspace.refuse_foreign_kernel(file, self.request)
            return LoadedModule(load(*arguments, **keywords), self.loaded_function)

        return wrapper

    def loaded_function(self, function: Any) -> Any:
        if self.is_compile_only:
            return HeldBack(lambda: function, lambda: self.skip([]))

        def call(*arguments: Any, **keywords: Any) -> Any:
            launch = functools.partial(function, *arguments, **keywords)
            return self.launch(launch, [], (arguments, keywords))

        return call


class LoadedModule:
    """An exported object, whose functions are looked up by index or by attribute."""

    def __init__(self, module: Any, wrap: Callable[[Any], Any]) -> None:
        self._module, self._wrap = module, wrap

    def __getitem__(self, name: str) -> Any:
        return self._wrap(self._module[name])

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        is_exported = callable(value) and not hasattr(type(self._module), name)
        return self._wrap(value) if is_exported else value


def require_gpu(kernels: list[Kernel]) -> None:
    if kernels and (why := driver.obstacle()):
        activity.refuse(f"{why}, and it launches a kernel")


@contextlib.contextmanager
def printed_failures_raised() -> Iterator[None]:
    streams = {number: os.dup(number) for number in (1, 2)}
    with tempfile.TemporaryFile() as capture:
        for number in streams:
            os.dup2(capture.fileno(), number)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            for number, original in streams.items():
                os.dup2(original, number)
                os.close(original)
            capture.seek(0)
            os.write(1, printed := capture.read())
    if failure := PRINTED_FAILURE.search(printed.decode(errors="replace")):
        raise driver.DriverError(failure[0])

"""Notes the project's modules whose import fails, since projects often catch that and go on."""

import re
import sys
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from types import ModuleType

from .. import failures, origins
from ..loading import project_path
from ..report import Failure, Request
from .outcomes import LOG_CHARACTERS

DSL_CODE = re.compile(rb"\bcute\.(jit|kernel)\b")


@dataclass
class FailedImport:
    file: str
    failure: Failure
    log: str
    # The handler of the error imported another module of DSL code.
    is_replaced: bool = False


class Imports:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.failed: list[tuple[Exception, FailedImport]] = []

    def watch(self) -> None:
        initialise = SourceFileLoader.__init__

        def wrapper(loader: SourceFileLoader, fullname: str, path: str) -> None:
            initialise(loader, fullname, path)
            # pytest itself reports on the files that it collects.
            if path not in origins.collected and (file := project_path(path, self.request)):
                vars(loader)["exec_module"] = lambda module: self.execute(loader, module, file)

        SourceFileLoader.__init__ = wrapper  # type: ignore[method-assign, assignment]

    def execute(self, loader: SourceFileLoader, module: ModuleType, file: str) -> None:
        handled = sys.exc_info()[1]
        try:
            type(loader).exec_module(loader, module)
        except Exception as error:
            failure = failures.describe(error, self.request)
            log = failures.log_of(error, self.request)[-LOG_CHARACTERS:]
            self.failed.append((error, FailedImport(file, failure, log)))
            raise
        for earlier, failed in self.failed:
            if earlier is handled and DSL_CODE.search(loader.get_data(loader.path)):
                failed.is_replaced = True

    def take(self) -> list[FailedImport]:
        """Those that have failed since the last call."""
        taken, self.failed = self.failed, []
        return [failed for _, failed in taken]

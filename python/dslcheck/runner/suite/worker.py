"""A pytest plugin that runs whichever of the chosen tests no other worker has taken.

It appends a line of JSON to a file for each event, so that a crash loses only the running test.
"""

import contextlib
import hashlib
import importlib
import re
from collections.abc import Callable, Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .. import activity, containment, driver, failures, origins, seeds
from ..report import Request, Suite, Unavailable, encode
from . import ids, sampling
from .fixtures import SharedFixtures
from .ids import id_of
from .imports import Imports
from .outcomes import Outcome, Test

OPTIONS = [
    # Rewritten assertions would be cached in the project's folders.
    "--assert=plain",
    # What a crashing test printed must reach the log.
    "--capture=no",
    "--tb=no",
    "--continue-on-collection-errors",
    # The runner has its own use for faulthandler, and for the errors that end threads.
    "-pno:faulthandler",
    "-pno:threadexception",
]
# The options that have no effect, by the names under which pytest keeps them.
IGNORED_OPTIONS = {"xmlpath": "--junitxml", "cov_source": "--cov", "maxfail": "--maxfail (-x)"}
Hook = Generator[None, Any, None]


def run(suite: Suite, request: Request) -> None:
    pytest = importlib.import_module("pytest")
    worker = Worker(suite, request)
    worker.imports.watch()
    with containment.time_limit(request.import_seconds):
        status = pytest.main([*suite.arguments, *OPTIONS], plugins=[worker])
    if not worker.has_collected:
        raise Unavailable(f"pytest did not start: {worker.complaint or f'exit status {status}'}")


def hook(**options: bool) -> Callable[[Any], Any]:
    """What `pytest.hookimpl` does. pytest cannot be imported until the search path is set."""

    def mark(method: Any) -> Any:
        method.pytest_impl = options
        return method

    return mark


class Worker:
    def __init__(self, suite: Suite, request: Request) -> None:
        self.suite, self.request = suite, request
        self.has_collected = False
        self.complaint = ""
        self.test = Test("")
        self.previous: Any = None
        self.fixtures = SharedFixtures()
        self.imports = Imports(request)
        self.ignored_options: list[str] = []

    def emit(self, event: str, content: object) -> None:
        with Path(self.suite.events).open("ab") as events:
            events.write(encode({event: content}) + b"\n")

    def emit_failed_imports(self) -> None:
        for failed in self.imports.take():
            self.emit("failed-import", asdict(failed))

    def pytest_addoption(self, parser: Any) -> None:
        """With its plugin turned off, `--strict-config` would refuse these settings."""
        for name in ("faulthandler_timeout", "faulthandler_exit_on_timeout"):
            parser.addini(name, "Has no effect here")

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Hook:
        """This is where pytest imports the plugins and the first conftest files."""
        outcome = yield
        if not outcome.excinfo:
            return
        error = outcome.excinfo[1]
        if type(error).__name__ == "UsageError":
            self.complaint = re.sub(r"(?s).*error: ", "", str(error)).strip().splitlines()[0]
        else:
            self.fail_collection("", error)
            self.has_collected = True

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Hook:
        # pytest-xdist's workers would run unwatched, and the binary has workers of its own.
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        config._inicache["cache_dir"] = str(Path(self.suite.events).with_name("pytest-cache"))
        given = vars(config.option)
        self.ignored_options = [flag for name, flag in IGNORED_OPTIONS.items() if given.get(name)]
        # The workers would overwrite each other's reports, and each stop at another test.
        config.option.xmlpath, config.option.maxfail = None, 0
        if coverage := config.pluginmanager.get_plugin("_cov"):
            config.pluginmanager.unregister(coverage)
        outcome = yield
        if outcome.excinfo:
            self.complaint = failures.headline(outcome.excinfo[1])

    def pytest_internalerror(self, excinfo: Any) -> None:
        raise Unavailable(f"pytest failed: {failures.headline(excinfo.value)}")

    @hook(hookwrapper=True)
    def pytest_collection(self) -> Hook:
        outcome = yield
        if outcome.excinfo:
            self.complaint = failures.headline(outcome.excinfo[1]).removeprefix("UsageError: ")

    @hook(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path) -> None:
        origins.collected.add(str(module_path))

    @hook(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Hook:
        report = (yield).get_result()
        if report.skipped:
            test = Test(id_of(collector), is_collection=True)
            test.skip(report.longrepr[2], report.call.excinfo, self.request)
            self.emit("test", asdict(test))

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if report.when == "collect":
            self.fail_collection(id_of(node), call.excinfo.value)

    def fail_collection(self, place: str, error: BaseException) -> None:
        # pytest wraps what an import raised in an error of its own.
        while type(error).__module__.startswith(("_pytest", "pytest")) and error.__cause__:
            error = error.__cause__
        test = Test(place, is_collection=True)
        test.fail(error, self.request)
        self.emit("test", asdict(test))

    @hook(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        self.has_collected = True
        if session.config.option.collectonly:
            raise Unavailable("with `--collect-only`, pytest runs no test")
        ids.assign(session.items)
        picks = self.choose(session.items)
        counts = {"collected": len(session.items), "chosen": len(picks)}
        self.emit("plan", counts | {"ignored_options": self.ignored_options})
        self.emit_failed_imports()
        for pick in picks:
            if not self.claim(pick.item):
                continue
            if self.run_test(pick.item) is Outcome.SKIPPED:
                substitutes = sampling.Substitutes(pick)
                while item := substitutes.next():
                    substitutes.note(item, self.run_test(item) is Outcome.SKIPPED)
            if self.is_spent():
                self.emit("retire", True)
                break
        with containment.time_limit(self.request.seconds):
            self.emit_tests(self.tear_down(session, None))
        return True

    def choose(self, items: list[Any]) -> list[sampling.Pick]:
        if self.suite.only is not None:
            wanted = set(self.suite.only)
            items = [item for item in items if id_of(item) in wanted]
        elif self.suite.is_sampled:
            return sampling.sample(items, self.suite.arguments, set(self.suite.also))
        return [sampling.Pick(item, frozenset(), []) for item in items]

    def claim(self, item: Any) -> bool:
        """Only one worker can create the file."""
        digest = hashlib.sha256(id_of(item).encode(errors="replace")).hexdigest()
        with contextlib.suppress(FileExistsError):
            Path(self.suite.shared, f"claim-{digest}").touch(exist_ok=False)
            self.emit("claim", True)
            return True
        return False

    def run_test(self, item: Any) -> Outcome:
        self.emit("start", id_of(item))
        with containment.time_limit(self.request.seconds):
            teardowns = self.tear_down(item.session, item)
            activity.begin()
            self.attempt(item)
        if activity.current.needs_second_try:
            with containment.time_limit(self.request.seconds):
                activity.begin_second_try()
                self.attempt(item)
        self.previous = item
        self.emit_tests([self.test, *teardowns])
        self.emit_failed_imports()
        return self.test.outcome

    def attempt(self, item: Any) -> None:
        self.test = Test(id_of(item))
        activity.current.has_skipped = self.fixtures.has_stale(item)
        seeds.seed_for_call()
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        self.test.add_activity(self.request)

    def tear_down(self, session: Any, next_item: Any) -> list[Test]:
        """Ends the shared fixtures that the next test does not use, and returns any failure.

        Which test comes next is not known until it is claimed, so each test leaves those of its
        class and module. A failure belongs to the file, since any test may have been its last.
        """
        activity.begin().has_skipped = bool(self.request.arch)
        try:
            session._setupstate.teardown_exact(next_item)
        except BaseException as error:
            test = Test(f"{id_of(self.previous).partition('::')[0]}::(teardown)")
            # Several errors come as a group.
            test.fail(getattr(error, "exceptions", [error])[0], self.request)
            return [test]
        return []

    def emit_tests(self, tests: list[Test]) -> None:
        for test in tests:
            self.emit("test", asdict(test))

    @hook(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Hook:
        is_shared = fixturedef.scope != "function"
        with self.fixtures.setting_up(fixturedef) if is_shared else contextlib.nullcontext():
            yield

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Hook:
        report = (yield).get_result()
        if call.when == "call":
            self.test.outputs = self.fixtures.outputs_for(item)
        if report.skipped:
            is_expected = hasattr(report, "wasxfail")
            reason = f"expected to fail: {report.wasxfail}" if is_expected else report.longrepr[2]
            self.test.skip(reason.rstrip(": "), call.excinfo, self.request)
        elif report.failed and call.excinfo:
            self.test.fail(call.excinfo.value, self.request)
        elif report.failed and not self.request.arch:
            # A strict `xfail` passed. Without launches, that says nothing.
            self.test.fail(AssertionError(str(report.longrepr)), self.request)
        elif call.when == "call":
            self.test.finish_call()

    def is_spent(self) -> bool:
        """Whether the tests that follow need a new process."""
        if not self.request.arch:
            # After a kernel has faulted, every call into its context fails.
            try:
                driver.synchronize()
            except driver.DriverError:
                return True
        return bool(self.suite.retire_above and memory_in_use() > self.suite.retire_above)


def memory_in_use() -> int:
    with contextlib.suppress(OSError):
        status = Path("/proc/self/status").read_text(encoding="utf-8")
        if found := re.search(r"RssAnon:\s*(\d+)", status):
            return int(found[1]) << 10
    return 0

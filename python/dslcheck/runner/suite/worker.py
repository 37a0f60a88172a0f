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
from . import sampling
from .outcomes import Test, id_of

OPTIONS = [
    # Rewritten assertions would be cached in the project's folders.
    "--assert=plain",
    # What a crashing test printed must reach the log.
    "--capture=no",
    "--tb=no",
    "--continue-on-collection-errors",
    # The runner has its own use for faulthandler.
    "-pno:faulthandler",
]
Hook = Generator[None, Any, None]


def run(suite: Suite, request: Request) -> None:
    pytest = importlib.import_module("pytest")
    worker = Worker(suite, request)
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
        # The fixtures that outlive a test, and hold results that were never computed.
        self.stale_fixtures: set[str] = set()

    def emit(self, event: str, content: object) -> None:
        with Path(self.suite.events).open("ab") as events:
            events.write(encode({event: content}) + b"\n")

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
        # The workers would overwrite each other's reports, and in the project's folders.
        config.option.xmlpath = None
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
        test.outcome = "failed"
        self.emit("test", asdict(test))

    @hook(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        self.has_collected = True
        if session.config.option.collectonly:
            raise Unavailable("with `--collect-only`, pytest runs no test")
        picks = self.choose(session.items)
        self.emit("plan", {"collected": len(session.items), "chosen": len(picks)})
        for pick in picks:
            if not self.claim(pick.item):
                continue
            if self.run_test(pick.item) == "skipped":
                substitutes = sampling.Substitutes(pick)
                while item := substitutes.next():
                    substitutes.note(item, self.run_test(item) == "skipped")
            if self.is_spent():
                self.emit("retire", True)
                break
        return True

    def choose(self, items: list[Any]) -> list[sampling.Pick]:
        if self.suite.only is not None:
            wanted = set(self.suite.only)
            items = [item for item in items if id_of(item) in wanted]
        elif self.suite.is_sampled:
            return sampling.sample(items, self.suite.arguments)
        return [sampling.Pick(item, frozenset(), []) for item in items]

    def claim(self, item: Any) -> bool:
        """Only one worker can create the file."""
        digest = hashlib.sha256(id_of(item).encode(errors="replace")).hexdigest()
        with contextlib.suppress(FileExistsError):
            Path(self.suite.shared, f"claim-{digest}").touch(exist_ok=False)
            self.emit("claim", True)
            return True
        return False

    def run_test(self, item: Any) -> str:
        self.test = Test(id_of(item))
        self.emit("start", id_of(item))
        with containment.time_limit(self.request.seconds):
            # Which test comes next is not known until it is claimed. So each test keeps the
            # fixtures of its class and module, and the next one ends those that it does not share.
            with contextlib.suppress(Exception):
                item.session._setupstate.teardown_exact(item)
            used = getattr(item, "fixturenames", ())
            activity.begin().has_skipped = not self.stale_fixtures.isdisjoint(used)
            seeds.seed_for_call()
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        self.test.add_activity(self.request)
        self.emit("test", asdict(self.test))
        return self.test.outcome

    @hook(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Hook:
        """What a shared fixture launches belongs to no one test, whichever happens to be first."""
        if fixturedef.scope == "function":
            yield
            return
        seen = activity.current
        launches, readings, outputs = seen.launches, seen.readings, len(seen.outputs)
        seeds.seed_for_call()
        yield
        seeds.seed_for_call()
        if seen.has_skipped:
            self.stale_fixtures.add(fixturedef.argname)
        seen.launches, seen.readings, seen.outputs = launches, readings, seen.outputs[:outputs]

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Hook:
        report = (yield).get_result()
        self.test.launches = activity.current.launches
        if self.test.outcome != "passed":
            return
        if report.skipped:
            is_expected = hasattr(report, "wasxfail")
            reason = f"expected to fail: {report.wasxfail}" if is_expected else report.longrepr[2]
            self.test.skip(reason.rstrip(": "), call.excinfo, self.request)
        elif report.failed and call.excinfo:
            self.test.fail(call.excinfo.value, self.request)
        elif report.failed and not self.request.arch:
            # A strict `xfail` passed. Without launches, that says nothing.
            self.test.fail(AssertionError(str(report.longrepr)), self.request)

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

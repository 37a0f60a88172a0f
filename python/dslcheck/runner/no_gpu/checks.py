"""Lets a test go on past a check of results that no kernel has computed.

Test code is loaded with each statement that may be such a check inside a guard:

    assert out.sum() == 1          with guard:
                             ->        assert out.sum() == 1

The guard swallows a failed check once a launch has been skipped. It lets through whatever the
library or the compiler raises, assertions included. That holds too where a handler only passes such
an error on, as in `except Exception as error: pytest.fail(str(error))`.
"""

import ast
import builtins
import sys
import traceback
from importlib.machinery import SourceFileLoader
from types import CodeType, TracebackType
from typing import Any

from .. import activity, failures
from ..loading import project_path
from ..origins import is_library_code, is_test_code
from ..report import Request
from .errors import COMPARISON, is_for_want_of_results

GUARD, RAISE_GUARD = "__dslcheck_guard__", "__dslcheck_raise_guard__"
NOTE_CAUGHT = "__dslcheck_note_caught__"
# The decorators of functions that are traced. An assertion in one is part of a kernel.
TRACED = {"jit", "kernel", "script"}
# These are known by their exact names, since pytest's `XFailed` is a subclass of its `Failed`.
FAILURES = ("Failed", "GradcheckError")
MOST_NAMED = 3


def install(request: Request) -> None:
    setattr(builtins, GUARD, Guard(request, is_raise=False))
    setattr(builtins, RAISE_GUARD, Guard(request, is_raise=True))
    setattr(builtins, NOTE_CAUGHT, note_caught)
    get_code = SourceFileLoader.get_code

    def get_guarded_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if not (project_path(loader.path, request) and is_test_code(loader.path, request)):
            return get_code(loader, name)
        tree = AddGuards().visit(ast.parse(loader.get_data(loader.path), loader.path))
        code: CodeType = compile(tree, loader.path, "exec", dont_inherit=True)
        return code

    SourceFileLoader.get_code = get_guarded_code  # type: ignore[method-assign, assignment]


class AddGuards(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        names = {ast.unparse(one).split("(")[0].split(".")[-1] for one in node.decorator_list}
        return node if names & TRACED else self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return guarded(node, GUARD)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        """Such as `torch.testing.assert_close(...)` or `self.assertEqual(...)`."""
        return guarded(node, GUARD) if isinstance(node.value, ast.Call) else node

    def visit_With(self, node: ast.With) -> ast.AST:
        """`pytest.raises` fails where only the launch would have raised."""
        self.generic_visit(node)
        return guarded(node, GUARD)

    def visit_If(self, node: ast.If) -> ast.AST:
        """Such as `if error > 1e-3: raise ValueError(...)`."""
        self.generic_visit(node)
        for block in (node.body, node.orelse):
            if block and isinstance(last := block[-1], ast.Raise) and last.exc:
                block[-1] = guarded(last, RAISE_GUARD)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        call = ast.Expr(ast.Call(ast.Name(NOTE_CAUGHT, ast.Load()), [], []))
        node.body.insert(0, ast.fix_missing_locations(ast.copy_location(call, node.body[0])))
        return node


def note_caught() -> None:
    activity.current.just_caught = sys.exc_info()[1]


def guarded(statement: ast.stmt, guard: str) -> ast.With:
    name = ast.copy_location(ast.Name(guard, ast.Load()), statement)
    return ast.copy_location(ast.With([ast.withitem(name)], [statement]), statement)


class Guard:
    def __init__(self, request: Request, is_raise: bool) -> None:
        self.request, self.is_raise = request, is_raise

    def __enter__(self) -> None:
        return None

    def __exit__(self, _: Any, error: BaseException | None, __: TracebackType | None) -> bool:
        seen = activity.current
        if error is None or not seen.has_skipped or not self.is_check(error):
            return False
        if failures.is_compile_error(error) or self.is_of_library(error):
            return False
        caught = error.__context__
        if (
            caught is seen.just_caught
            and caught
            and not is_for_want_of_results(caught, self.request)
        ):
            return False
        if len(seen.ignored) < MOST_NAMED:
            seen.ignored.append(failures.describe(error, self.request))
        return True

    def is_of_library(self, error: BaseException) -> bool:
        """A library may offer its tests a comparison, as `fla.utils.assert_close` is."""
        codes = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
        entered = (code for code in codes if is_library_code(code.co_filename, self.request))
        first = next(entered, None)
        return first is not None and not COMPARISON.search(first.co_name)

    def is_check(self, error: BaseException) -> bool:
        is_failure = isinstance(error, AssertionError) or type(error).__name__ in FAILURES
        # `assert_close` can itself fail, as it tries to describe values that mean nothing.
        called = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
        is_failure |= type(error) is RuntimeError and "assert_close" in called
        if not is_failure and not (self.is_raise and type(error) in (ValueError, RuntimeError)):
            return False
        # Test code that the DSL is tracing, or that the library calls, is not checking results.
        callers = traceback.walk_stack(sys._getframe())
        files = (frame.f_code.co_filename for frame, _ in callers)
        if is_failure:
            return not any("base_dsl" in file for file in files)
        return not any(is_library_code(file, self.request) for file in files)

"""`dslcheck verify --pytest` finds the breaks that a project or its tests catch and hide."""

import json

from harness import dslcheck, verify
from projects import BOTH, NEW, OLD, by_name, commit, library, statuses_of

COMPILE = ["--pytest", "--compile-only", "--arch", "sm_90a"]
# `cute.core.ThrMma` is gone from the newer release.
FAST = """
    from cutlass.cute.core import ThrMma
    from . import ops

    def run(): ops.steady(1.0, 7)
"""
OPTIONAL = """
    try:
        from . import fast
    except ImportError:
        fast = None
"""


def test_a_module_of_kernels_that_a_release_cannot_import_is_an_error(tmp_path):
    tests = """
        from kern import api

        def test_steady(): ops.steady(1.0)

        @pytest.mark.skipif(not api.fast, reason="no fast backend")
        def test_flag(): api.fast.run()

        def test_importorskip(): pytest.importorskip("kern.other").run()

        def test_falls_back_in_part():
            ops.steady(1.0)
            if api.fast:
                api.fast.run()

        @pytest.mark.parametrize("backend", ["python"] + ["cute"] * bool(api.fast))
        def test_backends(backend):
            ops.steady(1.0) if backend == "python" else api.fast.run()
    """
    other = FAST.replace("cute.core import ThrMma", "base_dsl._mlir_helpers import arith")
    files = {"kern/api.py": OPTIONAL, "kern/fast.py": FAST, "kern/other.py": other}
    status, results = verify(*COMPILE, *BOTH, cwd=library(tmp_path, tests, **files))
    assert (status, results[OLD]["status"]) == (1, "ok")
    assert {name: (it["status"], it["path"]) for name, it in by_name(results[NEW]).items()} == {
        "test_steady": ("ok", None),
        "test_flag": ("error", "kern/fast.py"),
        "test_importorskip": ("error", "kern/other.py"),
        "test_falls_back_in_part": ("error", "kern/fast.py"),
        "test_backends[python]": ("ok", None),
    }

    status, results = verify(*COMPILE, *BOTH, "--", "-k", "backends", cwd=tmp_path)
    assert (status, results[NEW]["path"], results[NEW]["line"]) == (1, "kern/fast.py", 1)
    assert "kern/fast.py cannot be imported" in results[NEW]["message"]


def test_a_module_for_each_release_is_no_error(tmp_path):
    api = """
        from . import ops

        try:
            from .fast import run
        except ImportError:
            from .modern import run
        try:
            from .legacy import run as run_again
        except ImportError:
            def run_again(): ops.steady(1.0)
    """
    modern = """
        from cutlass import cute
        from . import ops

        @cute.jit
        def run(): ops.steady(1.0, 7)
    """
    tests = """
        from kern import api

        def test_replaced():
            for _ in range(2 - IS_NEW):
                api.run()

        def test_does_as_much(): api.run_again()

        @pytest.mark.skipif(IS_NEW, reason="it is for older releases")
        def test_on_purpose(): ops.fragile(1.0)
    """
    files = {"api": api, "fast": FAST, "legacy": FAST, "modern": modern}
    library(tmp_path, tests, **{f"kern/{name}.py": text for name, text in files.items()})
    done = dslcheck("verify", *COMPILE, *BOTH, "--format", "json", cwd=tmp_path)
    note = f"1 kernel compiled on {OLD} and not on {NEW}: `_fragile`."
    assert done.returncode == 0 and note in json.loads(done.stdout)["notes"], done.stdout


def test_an_error_that_is_passed_on_or_lost_still_counts(tmp_path):
    tests = """
        import threading
        import unittest

        @pytest.fixture(autouse=True)
        def launched(): ops.steady(1.0)

        def test_fails_over_a_compile():
            try:
                ops.fragile(1.0)
            except Exception as error:
                pytest.fail(f"it did not compile: {error}")

        def test_asserts_over_the_library():
            try:
                ops.checked()
            except Exception as error:
                assert False, error

        def test_goes_on_without_a_kernel():
            try:
                ops.fragile(1.0)
            except Exception:
                pass

        def test_thread():
            thread = threading.Thread(target=ops.checked)
            thread.start()
            thread.join()

        def test_missing_module():
            if IS_NEW:
                import a_module_that_is_gone

        def test_subtests(subtests):
            with subtests.test():
                pytest.skip("not this one")
            with subtests.test():
                ops.fragile(1.0)

        class TestOld(unittest.TestCase):
            def test_unittest_subtests(self):
                with self.subTest():
                    self.skipTest("not this one")
                ops.fragile(1.0)

        def test_checks_in_a_handler():
            try:
                ops.checked()
            except AssertionError:
                ops.steady(2.0)
                assert np.zeros(1)[0] == 2
    """
    _, results = verify(*COMPILE, *BOTH, cwd=library(tmp_path, tests))
    assert set(statuses_of(results[OLD]).values()) == {"ok"}
    found = by_name(results[NEW])
    assert found.pop("test_checks_in_a_handler")["status"] == "ok"
    assert found.pop("test_missing_module")["status"] == "error"
    assert [(test["status"], test["path"]) for test in found.values()] == [
        ("error", "kern/ops.py")
    ] * 6


def test_the_librarys_errors_need_no_second_release_to_show(tmp_path):
    code = """
        import numpy as np
        from cutlass.cute.runtime import from_dlpack

        def look_up(): return {"fp16": 1}["bf16"]
        def layout(): from_dlpack(np.ones((4, 4), np.float32)).mark_layout_dynamic(leading_dim=0)
        def one_line():
            if True: raise ValueError("refused")
        def divide(): return 1 / int(np.zeros(1)[0])
    """
    tests = """
        from kern import code

        @pytest.fixture(scope="module")
        def resource():
            yield
            code.one_line()

        @pytest.mark.parametrize("name", ["look_up", "layout", "one_line", "divide"])
        def test(name, resource):
            ops.steady(1.0)
            getattr(code, name)()
    """
    library(tmp_path, tests, **{"kern/code.py": code})
    _, results = verify(*COMPILE, "--env", NEW, cwd=tmp_path)
    assert statuses_of(results[NEW]) == {
        "test[look_up]": "error",
        "test[layout]": "error",
        "test[one_line]": "error",
        "test[divide]": "unavailable",
        "(teardown)": "error",
    }


def test_another_failure_of_the_old_code_excuses_nothing(tmp_path):
    tests = "def test_botched(): ops.fragile(1.0)\ndef test_moved(): ops.checked()"
    commit(library(tmp_path, tests))
    file = tmp_path / "kern/ops.py"
    text = file.read_text().replace("cute.make_fragment(", "cute.make_rmem_tensr(")
    file.write_text(f"\n{text}\ndef added(): cute.absent()\n")
    (tmp_path / "tests/test_new.py").write_text("from kern import ops\ndef test_new(): ops.added()")
    paths = ["--", "tests/test_ops.py", "tests/test_new.py"]
    status, results = verify(*COMPILE, "--env", NEW, "--against", "HEAD", *paths, cwd=tmp_path)
    expected = {"test_botched": "error", "test_new": "error", "test_moved": "failed-before"}
    assert (status, statuses_of(results[NEW])) == (1, expected)
    new, old = by_name(results[NEW])["test_botched"]["message"].split("the old code failed")
    assert "make_rmem_tensr" in new and "make_fragment" in old

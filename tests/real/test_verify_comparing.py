"""`dslcheck verify --pytest` says `ok` only of what it has compared, and as it was asked to."""

import json

import pytest
from harness import dslcheck, verify
from projects import BOTH, NEW, OLD, by_name, commit, library, statuses_of

COMPILE = ["--pytest", "--compile-only", "--arch", "sm_90a"]
AGAINST = ["--pytest", "--env", NEW, "--against", "HEAD"]


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_the_old_code_runs_the_sample_of_the_new(tmp_path):
    tests = """
        @pytest.mark.parametrize("size", [8, 16, 32, 64])
        @pytest.mark.parametrize("factor", [2.0, 3.0, 4.0, 5.0])
        @pytest.mark.parametrize("start", [1, 2, 3, 4])
        def test_scale(size, factor, start):
            ops.scale(from_dlpack(np.full(size, start, np.float32)), factor)
    """
    commit(library(tmp_path, tests))
    replace(tmp_path / "kern/ops.py", "t[0] * factor", "t[0] * factor * 1.0001")
    replace(tmp_path / "tests/test_ops.py", "32, 64]", "32, 64, 128]")
    status, results = verify(*AGAINST, cwd=tmp_path)
    found = sorted(
        (it["status"], it["compared"], "128" in it["id"]) for it in results[NEW]["tests"]
    )
    assert (status, found) == (1, [("differs", True, False)] * 4 + [("ok", False, True)])
    assert "1 not compared" in results[NEW]["message"]


def test_old_code_that_cannot_be_imported_is_no_comparison(tmp_path):
    tests = "def test_scale(): ops.scale(from_dlpack(np.ones(2, np.float32)), 2.0)"
    commit(library(tmp_path, tests, **{"kern/__init__.py": "from cutlass.cute.core import ThrMma"}))
    (tmp_path / "kern/__init__.py").write_text("")
    status, results = verify(*AGAINST, cwd=tmp_path)
    assert status == 2 and "no tensor was compared" in results[NEW]["message"]


def test_odd_ids_and_shared_fixtures_are_compared(tmp_path):
    tests = """
        def scaled(factor):
            ops.scale(from_dlpack(np.ones(2, np.float32)), factor)

        @pytest.mark.parametrize("choose", [lambda: 2.0, lambda: 2.0 + IS_NEW], ids=str)
        def test_address(choose): scaled(choose())

        @pytest.mark.parametrize("file", [pytest.param(None, id=__file__)])
        def test_path(file): scaled(2.0 + IS_NEW)

        @pytest.fixture(scope="module")
        def result(): scaled(2.0 + IS_NEW)

        def test_first_user(result): pass
        def test_second_user(result): pass
    """
    _, results = verify("--pytest", *BOTH, cwd=library(tmp_path, tests))
    assert statuses_of(results[NEW]) == {
        "test_address[<function <lambda>>]": "ok",
        "test_address[<function <lambda>>] (2)": "differs",
        f"test_path[{tmp_path}/tests/test_ops.py]": "differs",
        "test_first_user": "differs",
        "test_second_user": "differs",
    }
    (difference,) = by_name(results[NEW])["test_second_user"]["differences"]
    assert difference["output"] == "fixture result, launch 1, argument 1"


def test_a_run_that_read_no_tensor_is_unavailable(tmp_path):
    tests = """
        @ops.cute.jit
        def host(x: ops.cutlass.Int32): pass

        def test_scalar(): host(1)
    """
    status, results = verify("--pytest", *BOTH, cwd=library(tmp_path, tests))
    assert status == 2 and "no tensor was compared" in results[OLD]["message"]


@pytest.mark.parametrize("subject", [["--pytest"], ["case.py:case"]])
def test_another_target_is_no_pass_for_the_one_asked(tmp_path, subject):
    setting = "import os\nos.environ['CUTE_DSL_ARCH'] = 'sm_100a'\n"
    case = f"{setting}from kern import ops\ndef case(): ops.steady(1.0)"
    library(tmp_path, "def test(): ops.steady(1.0)", **{"conftest.py": setting, "case.py": case})
    status, results = verify(*subject, *COMPILE[1:], "--env", NEW, cwd=tmp_path)
    assert status == 2 and "pass `--arch sm_100a`" in results[NEW]["message"]


def test_strict_settings_are_taken_and_ignored_options_are_named(tmp_path):
    settings = "[pytest]\naddopts = --strict-config -x\nfaulthandler_timeout = 300\n"
    library(tmp_path, "def test(): ops.steady(1.0)", **{"pytest.ini": settings})
    options = ["--env", NEW, "--format", "json", "--", "--junitxml=report.xml"]
    done = dslcheck("verify", *COMPILE, *options, cwd=tmp_path)
    assert done.returncode == 0
    assert "`--junitxml`, `--maxfail (-x)`" in " ".join(json.loads(done.stdout)["notes"])

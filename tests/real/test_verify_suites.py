"""`dslcheck verify --pytest --compile-only` compiles a project's own tests on real releases."""

import json

import pytest
from harness import dslcheck, verify
from projects import BOTH, KERNELS, NEW, OLD, by_name, commit, library, statuses_of, write

COMPILE = ["--pytest", "--compile-only", "--arch", "sm_90a"]


def test_each_kind_of_outcome_is_told_apart(tmp_path):
    tests = """
        import subprocess
        import sys

        from kern import utils

        def test_fine():
            # quack tells its own functions from those of other packages by this name.
            assert "site-packages" in ops.cutlass.__file__
            ops.steady(1.0)

        def test_checks_come_first():
            out = np.zeros(1)
            ops.steady(1.0)
            assert out[0] == 1
            np.testing.assert_allclose(out, 1)
            utils.assert_close(out[0], 1)
            if out[0] != 1:
                raise ValueError("wrong")
            with pytest.raises(TypeError):
                ops.steady(2.0)
            pytest.fail("wrong")
            ops.fragile(1.0)

        def test_library_asserts():
            ops.steady(1.0)
            assert ops.checked() is None

        def test_asserts_before_any_launch():
            assert not IS_NEW

        def test_always_wrong():
            assert 1 == 2

        def test_needs_results():
            ops.steady(1.0)
            print(1 / int(np.zeros(1)[0]))

        def test_falls_back():
            try:
                ops.fragile(1.0)
            except Exception:
                pass

        def test_skips_over_a_break():
            try:
                ops.checked()
            except AssertionError:
                pytest.skip("the backend is missing")

        def test_child_needs_a_gpu():
            subprocess.run([sys.executable, "-c", "raise SystemExit('no GPU')"], check=True)

        def test_skips():
            pytest.skip("not today")
    """
    library(tmp_path, tests, **{"kern/utils.py": "def assert_close(a, b): assert a == b"})
    before = sorted(tmp_path.rglob("*"))
    status, results = verify(*COMPILE, *BOTH, "--record", tmp_path / "saved", cwd=tmp_path)
    assert [path for path in sorted(tmp_path.rglob("*")) if "saved" not in path.parts] == before
    assert (status, results[OLD]["status"], results[NEW]["status"]) == (1, "ok", "error")
    common = {
        "test_fine": "ok",
        "test_always_wrong": "fails-everywhere",
        "test_needs_results": "unavailable",
        "test_child_needs_a_gpu": "unavailable",
        "test_skips": "skipped",
    }
    broken = [
        "test_checks_come_first",
        "test_library_asserts",
        "test_asserts_before_any_launch",
        "test_falls_back",
        "test_skips_over_a_break",
    ]
    assert statuses_of(results[OLD]) == common | dict.fromkeys(broken, "ok")
    assert statuses_of(results[NEW]) == common | dict.fromkeys(broken, "error")
    late, asserted, early, fallback, _ = map(by_name(results[NEW]).get, broken)
    assert (late["path"], late["line"]) == ("kern/ops.py", 14)
    assert "make_fragment" in late["message"] and "not supported" in asserted["message"]
    assert early["message"].endswith("AssertionError: assert not IS_NEW")
    assert "without running any DSL code" in fallback["message"]
    assert {one["name"] for one in results[OLD]["kernels"]} == {"_steady", "_fragile"}

    text = " ".join(dslcheck("verify", "--compare", "saved", cwd=tmp_path).stdout.split())
    assert f"{OLD} {NEW} Tests ok ok `tests/test_ops.py::test_fine`" in text
    assert "No test compiled 1 of the project's kernels: `_forgotten` (kern/ops.py:21)" in text


def test_a_sample_has_each_value_and_equal_kernels_are_compiled_once(tmp_path, monkeypatch):
    tests = """
        @pytest.mark.parametrize("factor", [1, 2, 3])
        @pytest.mark.parametrize("mode", ["a", "b", "unsupported"])
        @pytest.mark.parametrize("size", range(5))
        def test_grid(factor, mode, size):
            if mode == "unsupported":
                pytest.skip()
            ops.steady(float(size), factor)
    """
    counter = """
        import os

        from cutlass.base_dsl.compiler import Compiler

        def counting(*arguments, real=Compiler.compile, **keywords):
            open(os.environ["COUNTER"], "a").write(".")
            return real(*arguments, **keywords)

        Compiler.compile = counting
    """
    project = library(tmp_path / "project", tests, **{"conftest.py": counter})
    monkeypatch.setenv("COUNTER", str(tmp_path / "compiles"))
    status, results = verify(*COMPILE, *BOTH, cwd=project)
    assert status == 0 and statuses_of(results[OLD]) == statuses_of(results[NEW])
    ran = [name for name, status in statuses_of(results[NEW]).items() if status == "ok"]
    sizes, modes, factors = map(set, zip(*(name[10:-1].split("-") for name in ran), strict=True))
    assert (sizes, modes, factors) == (set("01234"), set("ab"), set("123")) and len(ran) <= 7

    (tmp_path / "compiles").unlink()
    _, results = verify(*COMPILE, "--all-tests", "--env", NEW, "--jobs", "1", cwd=project)
    assert (len(results[NEW]["tests"]), len(results[NEW]["kernels"])) == (45, 3)
    assert (tmp_path / "compiles").read_text() == "..."


def test_a_crash_a_hang_or_a_glutton_costs_one_test(tmp_path):
    tests = """
        def test_abort(): os.abort()
        def test_first(): ops.steady(1.0)
        def test_hang():
            while True: pass
        def test_glutton():
            held = np.ones(1 << 27)
            while True: pass
        def test_exit(): pytest.exit("enough")
        def test_last(): ops.steady(1.0, 2)
        def test_driver():
            os.write(2, b"terminate called\\n  what():  Found no NVIDIA driver on your system.")
            os.abort()
    """
    limits = ["--timeout", "8", "--memory", "0.7", "--jobs", "2"]
    status, results = verify(*COMPILE, "--env", NEW, *limits, cwd=library(tmp_path, tests))
    found = by_name(results[NEW])
    assert {name: (test["status"], test["cause"]) for name, test in found.items()} == {
        "test_abort": ("error", "crash"),
        "test_first": ("ok", None),
        "test_hang": ("error", "timeout"),
        "test_glutton": ("unavailable", "unavailable"),
        "test_exit": ("error", "crash"),
        "test_last": ("ok", None),
        "test_driver": ("unavailable", "unavailable"),
    }
    assert "test_hang" in found["test_hang"]["log"] and "/pluggy/" not in found["test_hang"]["log"]
    assert (status, found["test_abort"]["line"], found["test_hang"]["line"]) == (1, 11, 14)


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({"conftest.py": "1 / 0"}, [], "cannot be collected: conftest.py:1: ZeroDivisionError"),
        ({"tests/test_b.py": "import absent"}, [], "`absent` is not installed"),
        ({}, ["--no-such-flag"], "unrecognized arguments: --no-such-flag"),
        ({}, ["tests/absent.py"], "not found: tests/absent.py"),
        ({}, ["-k", "nothing"], "selected no test"),
        ({}, ["-k", "plain"], "compiled nothing"),
    ],
)
def test_a_suite_that_shows_nothing_is_unavailable(tmp_path, files, arguments, words):
    library(tmp_path, "def test_plain(): pass\ndef test_kernel(): ops.steady(1.0)", **files)
    status, results = verify(*COMPILE, "--env", NEW, "--", *arguments, cwd=tmp_path)
    assert (status, results[NEW]["status"]) == (2, "unavailable")
    assert words in results[NEW]["message"]


def test_a_release_that_cannot_import_or_skips_everything_is_an_error(tmp_path):
    library(tmp_path, "ops.cute.core.ThrMma\ndef test_kernel(): ops.steady(1.0)")
    status, results = verify(*COMPILE, *BOTH, cwd=tmp_path)
    assert (status, statuses_of(results[NEW])) == (1, {"tests/test_ops.py": "error"})

    library(tmp_path, "@pytest.mark.skipif(IS_NEW, reason='')\ndef test_kernel(): ops.steady(1.0)")
    status, results = verify(*COMPILE, *BOTH, cwd=tmp_path)
    assert status == 1 and "ran no DSL code" in results[NEW]["message"]


def test_the_cause_is_taken_out_of_the_compilers_envelope(tmp_path):
    tests = """
        KEPT = []

        def keep(value):
            KEPT.append(value)

        @ops.cute.jit
        def leak(x: ops.cutlass.Int32):
            if x > 0:
                keep(x + 1)
            ops.cute.printf(KEPT[0])

        def test_leak(): leak(1)
    """
    _, results = verify(*COMPILE, *BOTH, cwd=library(tmp_path, tests))
    assert "does not dominate" in by_name(results[OLD])["test_leak"]["message"]
    assert "does not dominate" in by_name(results[NEW])["test_leak"]["message"]


def test_against_excuses_only_what_failed_before(tmp_path):
    tests = """
        def test_fixed(): ops.fragile(1.0)
        def test_still_broken(): ops.checked()
        def test_steady(): ops.steady(1.0)
    """
    commit(library(tmp_path, tests))
    file = tmp_path / "kern/ops.py"
    file.write_text(file.read_text().replace("cute.make_fragment(", "cute.make_rmem_tensor("))
    status, results = verify(*COMPILE, "--env", NEW, "--against", "HEAD", cwd=tmp_path)
    expected = {"test_fixed": "ok", "test_still_broken": "failed-before", "test_steady": "ok"}
    assert (status, statuses_of(results[NEW])) == (0, expected)
    assert "1 fixed" in results[NEW]["message"]

    file.write_text(file.read_text().replace("x * factor", "x * absent"))
    done = dslcheck("verify", *COMPILE, "--env", NEW, "--against", "HEAD", cwd=tmp_path)
    assert done.returncode == 1
    assert "| `tests/test_ops.py::test_steady` | error \\[1\\] |" in done.stdout


def test_the_project_is_set_up_as_its_own_test_job_would(tmp_path):
    files = {
        "lib/__init__.py": "import its_c_extension",
        "setup.py": "CUDAExtension(name='lib.needed'), CUDAExtension('lib.optional')",
        "lib/helper.py": "SCALE = 2",
        "lib/kern/plugin.py": "import pytest\n@pytest.fixture\ndef one(): return 1.0",
        "lib/kern/pyproject.toml": """
            [project]
            name = "lib-kern"
            version = "1.5"
            dependencies = ["nvidia-cutlass-dsl>=4.5"]
            optional-dependencies = { dev = ["pytest-xdist", "six==1.16.0", "no-such-package"] }
            entry-points = { pytest11 = { kern = "lib.kern.plugin" } }
            [tool.setuptools]
            package-dir = { "lib.kern" = "." }
        """,
        "tests/pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-n 4'",
        "tests/test_a.py": """
            from importlib.metadata import version
            import six
            from lib import helper, kern
            import lib.needed as needed

            try:
                import lib.optional as optional
            except ImportError:
                optional = None

            def test_a(one):
                assert optional is None
                assert (version("lib-kern"), six.__version__) == ("1.5", "1.16.0")
                needed.launch()
                kern.steady(one, helper.SCALE)
        """,
    }
    commit(write(tmp_path, files | {"lib/kern/__init__.py": KERNELS}))
    status, results = verify(*COMPILE, "--env", NEW, "--", "tests/test_a.py", cwd=tmp_path)
    assert (status, statuses_of(results[NEW])) == (0, {"test_a": "ok"})


def test_a_larger_stack_frame_is_told_and_can_be_denied(tmp_path):
    # An array that is indexed at run time cannot be kept in registers.
    spilling = """
        from cutlass import Float32, Int32, cute

        class Pick:
            @cute.kernel
            def kernel(self, at: Int32):
                values = cute.make_rmem_tensor((256 if IS_NEW else 16,), Float32)
                values.fill(0.0)
                values[at] = 1.0
                cute.printf(values[at + 1])

            @cute.jit
            def __call__(self, at: Int32):
                self.kernel(at).launch(grid=(1, 1, 1), block=(32, 1, 1))

        def test_pick():
            digest = "5d3dfb97c09acbd1" if IS_NEW else "f385dd563ae04228"
            type(f"Pick_{digest}_sm90", (Pick,), {})()(1)
    """
    status, results = verify(*COMPILE, *BOTH, "--record", "saved", cwd=library(tmp_path, spilling))
    (old,), (new,) = results[OLD]["kernels"], results[NEW]["kernels"]
    assert status == 0 and 0 < old["stack_bytes"] < 256 * 4 <= new["stack_bytes"]
    assert (new["name"], new["arch"], new["test"]) == (
        "Pick_sm90.kernel",
        "sm_90a",
        "tests/test_ops.py::test_pick",
    )
    assert new["registers"] > 0 and new["instructions"] > 0
    assert [one["old"]["stack_bytes"] for one in results[NEW]["regressions"]] == [
        old["stack_bytes"]
    ]

    status, results = verify("--compare", "saved", "--deny-spills", cwd=tmp_path)
    assert (status, results[OLD]["status"], results[NEW]["status"]) == (1, "ok", "error")
    assert f"stack frame {old['stack_bytes']} -> {new['stack_bytes']}" in results[NEW]["message"]


def test_the_first_bad_release_is_found_between_the_picks(tmp_path):
    # No signature shows this break, so nothing draws a pick to 4.5.2.
    tests = """
        def test_steady(): ops.steady(1.0)
        def test_subtle():
            assert version("nvidia-cutlass-dsl") < "4.5.2"
            ops.steady(1.0)
    """
    options = ["--range", ">=4.5.0,<=4.5.3", "--flavor", "cu12", "--format", "json"]
    done = dslcheck("verify", *COMPILE, *options, cwd=library(tmp_path, tests))
    notes = json.loads(done.stdout)["notes"]
    assert "The first bad release is 4.5.2/cu12, after 4.5.1/cu12." in notes
    assert done.returncode == 1 and "Neighbours disagree" in done.stderr

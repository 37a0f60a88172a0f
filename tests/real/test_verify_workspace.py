"""Tests run in a copy of the project, so nothing made up is kept and no release helps another."""

import pytest
from harness import verify
from projects import NEW, OLD, commit, library, statuses_of

COMPILE = ["--pytest", "--compile-only", "--arch", "sm_90a"]
IN_TURN = ["--env", f"{OLD},{NEW}", "--jobs", "1", "--with", "apache-tvm-ffi"]
CACHING = """
    from pathlib import Path

    from cutlass import cute
    from . import ops

    def fragile(folder):
        file = Path(folder, "fragile.o")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            compiled = cute.compile(ops.fragile, 1.0, options="--enable-tvm-ffi")
            compiled.export_to_c(str(file), function_name="fragile")
        cute.runtime.load_module(str(file), enable_tvm_ffi=True).fragile(1.0)
"""


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_checkout_and_the_home_are_left_as_they_were(tmp_path, monkeypatch):
    tests = """
        import shutil
        import subprocess
        from pathlib import Path

        ROOT = Path(__file__).resolve().parents[1]

        def test_writes():
            ops.steady(1.0)
            names = ["tests/golden.txt", "tuned.json", "large", "linked/ops.txt", "vendor/a/b"]
            names.append("vendor/../new")
            for name in names:
                with (ROOT / name).open("a") as file:
                    file.write("made up")
            Path("~/.timings").expanduser().write_text("made up")
            subprocess.run("echo made up > tuned.json", shell=True, check=True)
            shutil.rmtree(ROOT / "vendor/c")
            1 / ((ROOT / "vendor/a/b").read_text() == "truemade up")

        def test_names_the_checkout():
            Path(os.environ["CHECKOUT"], "tuned.json").write_text("made up")
    """
    files = {"tuned.json": "{}", "vendor/a/b": "true", "vendor/c/d": "", "large": "x" * (5 << 20)}
    project = library(tmp_path / "project", tests, **files)
    (project / "linked").symlink_to(project / "kern")
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CHECKOUT", str(project))
    before = contents(project)
    _, results = verify(*COMPILE, "--env", NEW, "--", "project/tests", cwd=tmp_path)
    assert contents(project) == before and not (tmp_path / "home/.timings").exists()
    expected = {"test_writes": "ok", "test_names_the_checkout": "unavailable"}
    assert statuses_of(results[NEW]) == expected


def test_a_case_that_is_only_compiled_leaves_nothing(tmp_path):
    case = "from kern import ops\ndef case():\n    ops.steady(1.0)\n    open('golden', 'w').close()"
    library(tmp_path, **{"case.py": case})
    status, _ = verify("case.py:case", "--compile-only", "--env", NEW, cwd=tmp_path)
    assert status == 0 and not (tmp_path / "golden").exists()


@pytest.mark.parametrize("options", [[], ["--against", "HEAD"]])
def test_a_librarys_cache_hands_no_release_anothers_kernel(tmp_path, options):
    tests = """
        import tempfile

        from kern import caching

        def test_beside_the_code(): caching.fragile("kern/.cache")
        def test_at_home(): caching.fragile(os.path.expanduser("~/.cache/kern"))
        def test_temporary(): caching.fragile(tempfile.gettempdir())
    """
    commit(library(tmp_path, tests, **{"kern/caching.py": CACHING, "kern/.cache/fragile.o": ""}))
    _, results = verify(*COMPILE, *IN_TURN, *options, cwd=tmp_path)
    assert list(statuses_of(results[OLD]).values()) == ["ok"] * 3
    assert list(statuses_of(results[NEW]).values()) == ["failed-before" if options else "error"] * 3


def test_a_cache_that_cannot_be_kept_apart_is_no_pass(tmp_path):
    tests = f"""
        from kern import caching

        def test_steady(): ops.steady(1.0)
        def test_cached(): caching.fragile("{tmp_path}/elsewhere")
    """
    project = library(tmp_path / "project", tests, **{"kern/caching.py": CACHING})
    status, results = verify(*COMPILE, *IN_TURN, cwd=project)
    assert (status, results[OLD]["status"]) == (2, "ok")
    assert "fragile.o, which this release did not compile" in results[NEW]["message"]

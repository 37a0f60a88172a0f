"""The Python module, as installed from the wheel."""

import dataclasses
import importlib
import json
import os
import pickle
import shutil
import signal
import struct
import sys
import threading
import time

import pytest
from harness import ROOT
from harness import dslcheck as command
from installs import commit_all, installed_wheel, run


@pytest.fixture(scope="module")
def dslcheck():
    (site,) = installed_wheel().parent.glob("lib/python*/site-packages")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return importlib.import_module("dslcheck")


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "corpus/example", tmp_path / "example"))
    return tmp_path / "example"


def fatbin(*capabilities):
    """A container with an empty cubin for each, which is enough for its targets to be read."""
    entries = b"".join(struct.pack("<HHIQ12xI32x8x", 2, 0x101, 64, 8, one) for one in capabilities)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Installed packages that would fail if they were imported."""
    for name, binaries in {
        "fast": [fatbin(80, 90)],
        "patchy": [fatbin(80, 90), fatbin(80)],
        "torn": [fatbin(80, 90)[:40]],
        "pure": [],
    }.items():
        files = {f"{name}/k{at}.fatbin": binary for at, binary in enumerate(binaries)}
        files[f"{name}/__init__.py"] = b"raise SystemExit"
        info = f"{name}_kernels-1.0.dist-info"
        files[f"{info}/METADATA"] = f"Name: {name}-kernels\nVersion: 1.0\n".encode()
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in files).encode()
        for path, content in files.items():
            (tmp_path / "site" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "site" / path).write_bytes(content)
    monkeypatch.syspath_prepend(tmp_path / "site")
    return tmp_path / "site"


@pytest.fixture
def slow_gpu(tmp_path, monkeypatch):
    """Runs an action once dslcheck is waiting for `nvidia-smi`, which then reports an H100."""
    script = f"""#!/bin/sh
        : > '{tmp_path}/asked'
        while [ ! -e '{tmp_path}/go' ]; do sleep 0.02; done
        echo 'GPU-0, NVIDIA H100 PCIe, 550.54.15, 9.0'
    """
    (tmp_path / "nvidia-smi").write_text(script)
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def when_asked(action):
        while not (tmp_path / "asked").exists():
            time.sleep(0.01)
        action()

    yield lambda action: threading.Thread(target=when_asked, args=[action], daemon=True).start()
    (tmp_path / "go").touch()


def test_check_gives_what_the_command_does(dslcheck, example):
    report = dslcheck.check()
    expected = json.loads(command("--format", "json", cwd=example).stdout)
    assert [one.message for one in report.errors] == [it["message"] for it in expected["findings"]]
    assert not report.ok and len(report.environments) == len(expected["environments"])
    call = next(one for one in report.findings if one.rule == "bad-call")
    assert str(call).startswith("softmax.py:14:24: error[bad-call]: `nvvm.fmax` takes")
    assert ("4.9.0", "cu12") in {(one.dsl, one.flavor) for one in call.environments}

    advice = report.advice
    assert dslcheck.check(example, range=advice.requirements, flavors=advice.flavors).ok
    assert dslcheck.check(example, range=report.newest_advice.requirements).ok
    assert advice.requirements in report.supported_advice
    narrow = dslcheck.check(["softmax.py"], range=example / "requirements.txt", flavors="cu13")
    assert {one.flavor for one in narrow.environments} == {"cu13"}


def test_results_are_plain_values(dslcheck, example, site):
    for result in dslcheck.check(), dslcheck.history("fmax"), dslcheck.wheel(site, gpus="sm_90"):
        copy = pickle.loads(pickle.dumps(result))
        assert copy == result and hash(copy) == hash(result)
        assert json.loads(json.dumps(dataclasses.asdict(result)))
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(result, dataclasses.fields(result)[0].name, ())


def test_the_baseline_hides_as_it_does_for_the_command(dslcheck, example):
    assert command("--write-baseline", cwd=example).returncode == 0
    assert dslcheck.check().ok and not dslcheck.check(baseline=False).ok
    moved = (example / "dslcheck-baseline.json").rename(example / "known.json")
    assert dslcheck.check(baseline=moved).ok and not dslcheck.check().ok


def test_compat_pins_what_no_edit_repairs(dslcheck, example):
    (example / "rubin.py").write_text("import cutlass.utils.rubin_helpers\n")
    (pin,) = dslcheck.compat(pin=True, write=True).pins
    assert (pin.path, pin.old) == ("requirements.txt", "nvidia-cutlass-dsl>=4.4.1")
    assert pin.new in (example / pin.path).read_text() and dslcheck.check().ok


def test_compat_changes_files_only_when_told_to(dslcheck, example):
    before = (example / "softmax.py").read_bytes()
    planned = dslcheck.compat()
    assert planned.diff.decode() == command("compat", cwd=example).stdout
    assert planned.files == ("_dsl_compat.py", "softmax.py") and planned.edits
    assert "bad-call" not in {one.rule for one in planned.after.errors}
    assert (example / "softmax.py").read_bytes() == before

    assert dslcheck.compat(write=True).after == dslcheck.check() == planned.after
    assert dslcheck.compat().files == ()


def test_history(dslcheck):
    (story,) = dslcheck.history("nvvm.fmax").matches
    assert story.symbol == "cutlass._mlir.dialects.nvvm.fmax"
    assert story.eras[1].builds[0] == dslcheck.Build("4.4.0", "cu13")
    assert story.eras[1].changes == ("drops `res`",)


def test_wheel_and_has_kernel_image(dslcheck, site):
    report = dslcheck.wheel(site / "fast", gpus=["sm_86", "RTX 5090"])
    assert report.binaries[0].cubin == ("sm_80", "sm_90")
    assert report.targets[0].gpus == {"sm_86": "cubin", "sm_120": "missing"}
    assert not report.ok and report.findings[0].rule == "missing-image"
    for package, gpu, expected in [
        ("fast", "H100", True),
        ("Fast_Kernels", (8, 6), True),
        ("fast", "sm_120", False),
        ("fast", "8.0;12.0", False),
        ("patchy", "sm_80", True),
        ("patchy", "sm_90", False),
        ("pure", "sm_90", False),
        ("torn", "sm_90", None),
    ]:
        assert dslcheck.has_kernel_image(package, gpu) is expected, (package, gpu)


def test_failures_are_exceptions_of_the_fitting_kind(dslcheck, example, site):
    for kind, text, call in [
        (OSError, "nowhere", lambda: dslcheck.check("nowhere")),
        (OSError, "nowhere.whl", lambda: dslcheck.wheel("nowhere.whl")),
        (ValueError, "cu11", lambda: dslcheck.check(flavors="cu11")),
        (ValueError, "sm_x", lambda: dslcheck.compat(arch="sm_x")),
        (ValueError, "installed", lambda: dslcheck.check(installed=True, range=">=4")),
        (ValueError, "Voodoo", lambda: dslcheck.has_kernel_image("fast", "Voodoo")),
        (ValueError, "empty", lambda: dslcheck.has_kernel_image("fast", "")),
        (LookupError, "not installed", lambda: dslcheck.has_kernel_image("absent", "H100")),
        (Exception, "no snapshot", lambda: dslcheck.check(range="==99")),
    ]:
        with pytest.raises(dslcheck.Error, match=text) as raised:
            call()
        assert isinstance(raised.value, kind), text
    with pytest.raises(dslcheck.UnknownNameError) as raised:
        dslcheck.history("cute.make_layuot")
    assert pickle.loads(pickle.dumps(raised.value)).suggestions[0] == "cutlass.cute.make_layout"
    with pytest.raises(TypeError):
        dslcheck.check(1)


def test_other_threads_run_during_a_call(dslcheck, site, slow_gpu, tmp_path):
    slow_gpu((tmp_path / "go").touch)
    assert dslcheck.has_kernel_image("fast") is True


def test_ctrl_c_interrupts_a_call(dslcheck, site, slow_gpu):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    slow_gpu(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt) as raised:
        dslcheck.has_kernel_image("fast")
    signal.signal(signal.SIGINT, previous)
    # A call that had waited for its end would have failed first.
    assert raised.value.__context__ is None
    assert dslcheck.has_kernel_image("fast", "H100")


def test_deep_syntax_does_not_overflow_a_small_stack(example):
    (example / "softmax.py").write_text("import cutlass\nx = " + "[" * 990 + "]" * 990)
    program = (
        "import dslcheck, threading; threading.stack_size(1 << 18);"
        "threading.Thread(target=lambda: print(dslcheck.check().ok)).start()"
    )
    assert run(installed_wheel() / "python", "-c", program).stdout == "True\n"


def test_the_types_reach_a_users_checker_and_match_the_module(dslcheck, tmp_path):
    assert all(getattr(dslcheck, name).__doc__ for name in dslcheck.__all__)
    (tmp_path / "user.py").write_text(
        "import dslcheck\n"
        "line: str = dslcheck.check('.', flavors=['cu12']).findings[0].line\n"
        "fast: bool | None = dslcheck.has_kernel_image('x', (9, 0))\n"
    )
    python = installed_wheel() / "python"
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "user.py"]
    found = run(*mypy, cwd=tmp_path, status=1).stdout
    assert 'user.py:2: error: Incompatible types in assignment (expression has type "int"' in found
    assert "Found 1 error" in found

    site = {"PYTHONPATH": os.fspath(dslcheck.__path__[0] + "/..")}
    run(sys.executable, "-m", "mypy.stubtest", "dslcheck._native", cwd=tmp_path, env=site)


def test_since_and_quiet_hide_what_their_flags_do(dslcheck, example):
    commit_all(example)
    (example / "new.py").write_text("import cutlass.cute as cute\ncute.core.ThrCopy\n")
    assert {one.path for one in dslcheck.check(since="HEAD").errors} == {"new.py"}
    (example / "aging.py").write_text("import cutlass.utils\ncutlass.utils.SmemAllocator()\n")
    whole = dslcheck.check()
    assert dslcheck.check(quiet=True).findings == whole.errors != whole.findings


def test_a_finding_names_the_releases_of_a_further_package(dslcheck, monkeypatch):
    monkeypatch.chdir(ROOT / "corpus/cases/tvm-ffi-floor-too-low")
    [error] = dslcheck.check().errors
    assert error.releases == {"apache-tvm-ffi": ("0.1.9",)} and error in {error}


def test_verify_compiles_a_case_on_a_real_release(dslcheck, tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(ROOT / "corpus/cases/nvvm-fmax-wrong-cuda-guard", tmp_path / "it")
    )
    done = dslcheck.verify("kernel.py:probe", env=["4.5.2/cu12", "4.9.0/cu12"], compile_only=True)
    old, new = done.results
    assert (done.ok, old.status, new.status) == (False, "ok", "error")
    assert (new.environment.dsl, new.path) == ("4.9.0", "kernel.py") and "fmax" in new.message
    assert [kernel.arch for kernel in old.kernels] == ["sm_100a"]
    with pytest.raises(dslcheck.Error, match="nowhere"):
        dslcheck.verify("nowhere.py:probe")

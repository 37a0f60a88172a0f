"""`dslcheck verify` runs cases on real releases."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BINARY, ROOT, WORK, dslcheck, verify
from projects import commit, git, write

EXAMPLES = ROOT / "corpus/verify"
THREE = ["--env", "4.5.2,4.8.1,4.9.0", "--jobs", "2"]
TWO = ["--env", "4.8.1,4.9.0", "--jobs", "2"]
HEADER = """\
import os
from importlib.metadata import version

import numpy as np

RELEASE = version("nvidia-cutlass-dsl")


def case():
"""


def write_case(folder, body, name="case.py"):
    (folder / "requirements.txt").write_text("nvidia-cutlass-dsl>=4.5\n")
    (folder / name).write_text(HEADER + textwrap.indent(textwrap.dedent(body).strip(), "    "))
    return f"{name}:case"


def statuses(results):
    return [result["status"] for result in results.values()]


def differences(result):
    return {one.pop("output"): one for one in result["differences"]}


def test_a_host_function_is_bit_identical_across_releases():
    releases = ["--env", "4.5.2/cu13,4.8.1,4.9.0", "--jobs", "2"]
    status, results = verify("host.py:axpy", *releases, cwd=EXAMPLES)
    assert (status, statuses(results)) == (0, ["ok"] * 3)
    for name, result in results.items():
        assert f"{result['loaded']['nvidia-cutlass-dsl']}/{result['loaded']['flavor']}" == name
        assert [(one["dtype"], one["shape"]) for one in result["outputs"]] == [("float32", [1000])]
    assert not list(EXAMPLES.rglob("__pycache__"))


def test_every_kind_of_difference_is_laid_to_the_odd_release(tmp_path):
    case = write_case(
        tmp_path,
        """
        odd = RELEASE == "4.5.2"
        flipped = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
        flipped.view(np.uint32)[1, 2, 0] ^= odd
        padded = np.full((3, 8), odd, np.float16)
        padded[:, :2] = 7

        class Foreign:
            def __dlpack__(self):
                return (flipped[::-1].T if odd else plain[::-1].T.copy()).__dlpack__()

        plain = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
        return {
            "bit": flipped,
            "foreign": Foreign(),
            "nan": np.array([0x7FC00000 + odd], np.uint32).view(np.float32),
            "zero": [np.float64(-0.0 if odd else 0.0)],
            "padding": padded[:, :2],
            "order": np.asfortranarray(plain) if odd else plain.astype(">f4"),
            "seeded": np.random.rand(3),
            "dtype": np.zeros(2, np.int32 if odd else np.uint32),
            "shape": np.zeros((2, 3) if odd else (3, 2)),
            "optional": None if odd else 1.5,
        }
        """,
    )
    status, results = verify(case, *THREE, cwd=tmp_path)
    assert (status, statuses(results)) == (1, ["differs", "ok", "ok"])
    found = differences(results["4.5.2/cu12"])
    assert found.pop("output['bit']") == {
        "kind": "values",
        "dtype": "float32",
        "count": 1,
        "total": 24,
        "index": [1, 2, 0],
        "expected": "20.0 (0x41a00000)",
        "actual": "20.000002 (0x41a00001)",
        "nan_count": 0,
        "max_abs": 2.0**-19,
        "max_ulp": 1,
    }
    assert found.pop("output['foreign']")["index"] == [0, 2, 0]
    assert found.pop("output['nan']")["actual"] == "NaN (0x7fc00001)"
    assert found.pop("output['zero'][0]")["max_ulp"] == 0
    assert {name: one["kind"] for name, one in found.items()} == {
        "output['dtype']": "dtype",
        "output['shape']": "shape",
        "output['optional']": "missing",
    }


def test_a_random_case_blames_no_release(tmp_path):
    case = write_case(tmp_path, "return np.frombuffer(os.urandom(64), np.uint8)")
    status, results = verify(case, *TWO, cwd=tmp_path)
    assert (status, statuses(results)) == (1, ["nondeterministic"] * 2)


def test_an_abort_and_a_hang_are_contained(tmp_path):
    case = write_case(
        tmp_path,
        """
        if RELEASE == "4.5.2":
            print("last words")
            os.abort()
        if RELEASE == "4.8.1":
            import subprocess
            open("helper.pid", "w").write(str(subprocess.Popen(["sleep", "600"]).pid))
            while True: pass
        return np.ones(3)
        """,
    )
    status, results = verify(case, *THREE, "--timeout", "2", cwd=tmp_path)
    assert (status, statuses(results)) == (1, ["error", "error", "ok"])
    abort, hang, _ = results.values()
    assert (abort["cause"], abort["path"], abort["line"]) == ("crash", "case.py", 12)
    assert "SIGABRT" in abort["message"] and "last words" in abort["log"]
    assert "line 12 in case" in abort["log"] and "_dslcheck_runner" not in abort["log"]
    assert (hang["cause"], hang["line"]) == ("timeout", 16)
    assert has_ended((tmp_path / "helper.pid").read_text())


def test_a_killed_run_takes_its_case_with_it(tmp_path):
    case = write_case(tmp_path, "os.symlink(str(os.getpid()), 'pid')\nwhile True: pass")
    with subprocess.Popen([BINARY, "verify", case, "--env", "4.9.0"], cwd=tmp_path) as running:
        while not (tmp_path / "pid").is_symlink() and running.poll() is None:
            time.sleep(0.1)
        running.kill()
    assert has_ended((tmp_path / "pid").readlink())


def has_ended(pid):
    for _ in range(100):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.1)
    return False


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        ("pass", TWO, "nothing to compare"),
        ("return np.ones(3)", ["--env", "4.9.0"], "no second environment"),
        ("return object()", ["--env", "4.9.0"], "return a torch"),
        ("import scipy", ["--env", "4.9.0"], "--with"),
        ("pass", ["--env", "4.9.0", "--compile-only"], "compiled nothing"),
    ],
)
def test_what_cannot_be_judged_is_no_pass(tmp_path, body, options, words):
    status, results = verify(write_case(tmp_path, body), *options, cwd=tmp_path)
    assert (status, set(statuses(results))) == (2, {"unavailable"})
    assert all(words in result["message"] for result in results.values())


def test_a_launch_with_no_gpu_is_no_pass_even_if_the_case_hides_the_error(tmp_path):
    shutil.copy(ROOT / "corpus/cases/nvvm-fmax-wrong-cuda-guard/kernel.py", tmp_path)
    case = write_case(
        tmp_path,
        """
        import cutlass, kernel, threading
        thread = threading.Thread(target=kernel.launch, args=[cutlass.Float32(1.0)])
        thread.start()
        thread.join()
        return np.zeros(3)
        """,
    )
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "CUTE_DSL_DRYRUN": "1"}
    status, results = verify(case, "--env", "4.5.2/cu12,4.5.2/cu13", cwd=tmp_path, env=hidden)
    assert (status, statuses(results)) == (2, ["unavailable"] * 2)
    assert "launches a kernel" in results["4.5.2/cu12"]["message"]


def test_a_case_in_a_package_is_imported_under_its_own_name(tmp_path):
    # Only the middle one of the three folders has an `__init__.py`.
    (tmp_path / "src/space/lib/loose").mkdir(parents=True)
    (tmp_path / "src/space/lib/__init__.py").write_text("from space.lib.scale import SCALE\n")
    (tmp_path / "src/space/lib/scale.py").write_text("SCALE = 2.0\n")
    body = "from ..scale import SCALE\nassert __name__ == 'space.lib.loose.case'\nreturn SCALE"
    case = write_case(tmp_path, body, "src/space/lib/loose/case.py")
    status, results = verify(case, *TWO, cwd=tmp_path)
    assert (status, statuses(results)) == (0, ["ok"] * 2)


def test_against_holds_new_code_to_the_old_wherever_that_ran(tmp_path):
    library = tmp_path / "src/library.py"
    library.parent.mkdir()
    library.write_text("def scale(release):\n    assert release == '4.8.1'\n    return 2.0\n")
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "--quiet", "--message", "Start")
    case = write_case(tmp_path, "import library\nreturn np.ones(2) * library.scale(RELEASE)")
    library.write_text("def scale(release):\n    return 3.0 if release == '4.5.2' else 2.0\n")

    def checkout():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = checkout()
    done = dslcheck("verify", case, *THREE, "--against", "HEAD", cwd=tmp_path)
    assert checkout() == before
    assert done.returncode == 1
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines() if "/cu12 |" in line]
    assert [row[1:3] for row in rows] == [
        ["src/library.py:2: AssertionError", "**differs**"],
        ["runs", "ok"],
        ["src/library.py:2: AssertionError", "ok"],
    ]
    assert rows[1][3] == "bit-identical to the old code here"
    assert rows[2][3] == "bit-identical to the old code on 4.8.1/cu12"


@pytest.mark.parametrize("way", ["in the borrowed case", "by an absolute path", "recorded"])
def test_against_claims_no_comparison_that_it_did_not_make(tmp_path, way):
    library = tmp_path / "elsewhere/library.py"
    library.parent.mkdir()
    library.write_text("raise TypeError")
    folder = repr(str(library.parent)) if way == "by an absolute path" else "'elsewhere'"
    body = f"import sys\nsys.path.append({folder})\nimport library\nreturn np.ones(2)"
    case = write_case(tmp_path, body)
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "--quiet", "--message", "Start")
    library.write_text("")
    if way == "in the borrowed case":
        case = write_case(tmp_path, "return np.zeros(2)", "renamed.py")
    options = ["--record", "records"] if way == "recorded" else []
    status, results = verify(case, "--env", "4.9.0", "--against", "HEAD", *options, cwd=tmp_path)
    assert status == (0 if options else 2)
    assert "identical" not in results["4.9.0/cu12"]["message"]


def test_the_old_code_gets_the_submodule_that_it_had(tmp_path):
    inner, project = tmp_path / "inner", tmp_path / "project"
    commit(write(inner, {"__init__.py": "SCALE = 1.0"}))
    commit(write(project, {"README": ""}))
    git(project, "submodule", "add", "--quiet", inner, "vendored")
    case = write_case(project, "import vendored\nreturn vendored.SCALE")
    commit(project)
    commit(write(project / "vendored", {"__init__.py": "SCALE = 3.0"}))
    status, results = verify(case, "--env", "4.9.0", "--against", "HEAD", cwd=project)
    assert (status, statuses(results)) == (1, ["differs"])


def test_records_of_two_machines_are_judged_on_a_third(tmp_path):
    case = write_case(tmp_path, "return np.array([1, 2 + (RELEASE == '4.9.0')], np.int8)")

    def record(release):
        return verify(case, "--env", release, "--record", f"records/{release}", cwd=tmp_path)[0]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(record, ["4.8.1", "4.9.0"])) == [0, 0]
    status, results = verify("--compare", "records", cwd=tmp_path)
    assert (status, statuses(results)) == (1, ["ok", "differs"])
    assert differences(results["4.9.0/cu12"])["output"]["index"] == [1]


def test_two_runs_fill_one_cache_from_a_folder_of_wheels(tmp_path):
    wheels = WORK / "wheels/offline"
    pip = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", "-d", wheels]
    subprocess.run([*pip, "nvidia-cutlass-dsl==4.9.0", "numpy"], check=True)
    case = write_case(tmp_path, "return np.ones(2)")
    private = {**os.environ, "DSLCHECK_CACHE_DIR": str(tmp_path / ".cache")}
    with_pip = {**private, "PIP_NO_INDEX": "1"}

    def run(variables):
        return dslcheck(
            "verify", case, *TWO, "--wheels", wheels, "--format=json", cwd=tmp_path, env=variables
        )

    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(run, [private, with_pip]))
    for done in runs:
        absent, present = json.loads(done.stdout)["results"]
        assert (absent["status"], present["status"]) == ("unavailable", "ok")
        assert "nvidia-cutlass-dsl==4.8.1" in absent["log"]
    assert sum(done.stderr.count("Installing dsl-4.9.0") for done in runs) == 1

    assert "2 installs" in dslcheck("cache", cwd=tmp_path, env=private).stdout
    assert dslcheck("cache", "clean", cwd=tmp_path, env=private).returncode == 0
    assert "0 installs" in dslcheck("cache", cwd=tmp_path, env=private).stdout


@pytest.mark.full
def test_torch_tensors_of_narrow_types_are_compared_by_their_bits(tmp_path):
    case = write_case(
        tmp_path,
        """
        import torch
        odd = RELEASE == "4.9.0"
        outputs = {}
        for dtype, bits in ((torch.bfloat16, torch.int16), (torch.float8_e4m3fn, torch.int8)):
            values = torch.ones(4, 6).to(dtype)
            values.view(bits)[1, 2] += 3 * odd
            values.view(bits)[1, 3] += odd
            outputs[str(dtype)] = values[:, ::2].T

        class Foreign:
            __dlpack__ = outputs["torch.bfloat16"].__dlpack__

        same = [torch.randn(3, requires_grad=True), torch.tensor(1j).conj(), torch.empty(0)]
        return outputs | {"foreign": Foreign(), "same": same}
        """,
    )
    _, results = verify(case, *TWO, cwd=tmp_path)
    found = differences(results["4.9.0/cu12"]).values()
    assert [(one["count"], one["index"], one["actual"], one["max_ulp"]) for one in found] == [
        (1, [1, 1], "1.0234375 (0x3f83)", 3),
        (1, [1, 1], "1.375 (0x3b)", 3),
        (1, [1, 1], "1.0234375 (0x3f83)", 3),
    ]

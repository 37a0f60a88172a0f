"""`dslcheck snapshot`, on real releases."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import timeline
from harness import BINARY, ROOT, check, dslcheck

DSL, QUACK = "nvidia-cutlass-dsl", "quack-kernels"


def assert_same_as_committed(folder, package, builds):
    fresh, committed = folder / f"{package}.txt", ROOT / f"signatures/{package}.txt"
    assert timeline.builds(fresh) == builds
    for build in builds:
        recorded = timeline.facts(fresh, build)
        assert len(recorded) > 1000
        assert recorded == timeline.facts(committed, build)


def test_a_fresh_snapshot_equals_the_committed_one(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.dslcheck]\nsignatures = 'stored'\n")
    done = dslcheck("snapshot", f"{DSL}==4.4.2", cwd=tmp_path)
    assert done.returncode == 0 and "[1/1]" in done.stderr, done.stderr
    assert_same_as_committed(tmp_path / "stored", DSL, ["4.4.2/cu12", "4.4.2/cu13"])

    (tmp_path / "kernel.py").write_text("import cutlass.cute.experimental\n")
    [finding], _ = check("--range", f"{DSL}==4.4.2", cwd=tmp_path)
    assert finding["environments"] == {"4.4.2/cu12"}


def test_a_fresh_snapshot_of_tvm_ffi_equals_the_committed_one(tmp_path):
    done = dslcheck("snapshot", "apache-tvm-ffi==0.1.9", "--signatures", ".", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same_as_committed(tmp_path, "apache-tvm-ffi", ["0.1.9"])


def test_pip_is_used_where_there_is_no_uv(tmp_path):
    folders = os.environ["PATH"].split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if not (Path(folder) / "uv").exists())
    assert shutil.which("uv", path=path) is None
    arguments = ["snapshot", f"{DSL}==4.2.1", "--signatures", ".", "--python", sys.executable]
    done = dslcheck(*arguments, cwd=tmp_path, env={**os.environ, "PATH": path})
    assert done.returncode == 0, done.stderr
    assert_same_as_committed(tmp_path, DSL, ["4.2.1/cu12"])


def test_an_interrupted_recording_keeps_whole_releases_and_resumes(tmp_path):
    store = tmp_path / f"{DSL}.txt"

    def record_until(count):
        command = [BINARY, "snapshot", DSL, "--all", "--signatures", tmp_path]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
            while not store.exists() or len(timeline.builds(store)) < count:
                assert child.poll() is None, child.stderr.read()
                time.sleep(0.05)
            child.kill()
            return child.stderr.read()

    assert " 4.0.0.dev1 " in record_until(1)
    assert " 4.0.0.dev1 " not in record_until(2)
    assert_same_as_committed(tmp_path, DSL, timeline.builds(store))


@pytest.mark.full
def test_a_full_disk_or_a_kill_while_the_store_is_written_leaves_it_whole(tmp_path):
    store = Path(shutil.copy(ROOT / f"signatures/{DSL}.txt", tmp_path))

    def record(setup):
        arguments = [BINARY, "snapshot", f"{DSL}==4.0.0", "--signatures", "."]
        command = ["bash", "-c", f'{setup}; exec "$0" "$@"', *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    # This installs the release, so that the store is the only large file left to write.
    assert record("true").returncode == 0
    before = store.read_bytes()
    limit = f"ulimit -c 0 -f {len(before) // 1024 - 1}"
    killed = record(limit)
    assert killed.returncode == -signal.SIGXFSZ and store.read_bytes() == before
    # A young draft is left alone, since its run may still be at work.
    [draft] = set(tmp_path.iterdir()) - {store}
    os.utime(draft, (0, 0))
    refused = record(f"trap '' XFSZ; {limit}")
    assert refused.returncode == 2, refused.stderr
    assert f"cannot write {store.name}: File too large" in refused.stderr
    assert store.read_bytes() == before and list(tmp_path.iterdir()) == [store]


def test_a_release_that_does_not_exist_is_named(tmp_path):
    done = dslcheck("snapshot", f"{DSL}==4.4.77", "--signatures", ".", cwd=tmp_path)
    assert done.returncode == 2 and f"has no {DSL} 4.4.77" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.full
@pytest.mark.parametrize("package", [DSL, QUACK, "flash-attn-4", "apache-tvm-ffi"])
def test_every_snapshot_is_regenerated_byte_for_byte(package, tmp_path):
    committed = ROOT / f"signatures/{package}.txt"
    versions = dict.fromkeys(build.split("/")[0] for build in timeline.builds(committed))
    targets = [f"{package}=={version}" for version in versions]
    done = dslcheck("snapshot", *targets, "--signatures", ".", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    is_identical = (tmp_path / committed.name).read_bytes() == committed.read_bytes()
    assert is_identical, f"compare {tmp_path / committed.name} with {committed}"

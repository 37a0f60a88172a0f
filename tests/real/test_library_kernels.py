"""The errors of tracing in released libraries, against those libraries' own kernels.

A compilation stops at its first fault. So to see one, the others in its kernel are mended first.
"""

import json
import re
import zipfile

import pytest
from harness import ROOT, check, download, dslcheck, unpack

pytestmark = pytest.mark.full

MANIFESTS = {path.stem: path for path in (ROOT / "corpus/libraries").rglob("*.json")}
FLASHINFER_NEEDS = "click cuda-python ninja nvidia-ml-py portalocker requests tabulate tqdm"


def library(name):
    return json.loads(MANIFESTS[name].read_text())


def errors_of_tracing(folder, file_name):
    findings, _ = check(*folder.rglob(file_name), cwd=folder)
    return [f for f in findings if (f["rule"], f["level"]) == ("unsupported-syntax", "error")]


def local_of(finding):
    return re.match(r"`(\w+)`", finding["message"])[1]


def rewrite(folder, findings, mend):
    """Changes the line of each finding, all of which are in one file."""
    path = folder / findings[0]["path"]
    lines = path.read_text().split("\n")
    for finding in findings:
        lines[finding["line"] - 1] = mend(lines[finding["line"] - 1])
    path.write_text("\n".join(lines))


def as_advised(line):
    """Works out the condition in a local, so that quack leaves the test whole."""
    return re.sub(r"( *)if (.*):$", r"\1is_taken = \2\n\1if is_taken:", line)


@pytest.mark.parametrize(
    ("name", "kernel"), [("flash-attn-4-4.0.0b4", "paged"), ("flash-attn-4-4.0.0b19", "split")]
)
def test_each_mixed_test_fails_the_forward_kernel(name, kernel, tmp_path, releases):
    folder = unpack(library(name), tmp_path)
    dslcheck("compat", "--write", cwd=folder)
    findings = errors_of_tracing(folder, "flash_fwd_sm100.py")
    assert len(findings) == sum("flash_fwd_sm100" in at for at in library(name)["traced"]) > 0

    def failing_error(environment):
        """The kernel compiles if no error is reported, and otherwise fails for one of them."""
        findings = errors_of_tracing(folder, "flash_fwd_sm100.py")
        errors = {f["line"]: f for f in findings if environment in f["environments"]}
        done = releases.start(environment, "flash_attention.py", folder, kernel)
        if not errors:
            assert done.returncode == 0, done.stderr
            return None
        assert "TYPE_UNSTABLE_JOIN" in done.stderr
        # The DSL names the test itself, or one in the body that quack has copied.
        named = int(re.search(r"flash_fwd_sm100.py:(\d+)\n", done.stderr)[1])
        return errors[max(line for line in errors if line <= named)]

    failing_error("4.6.2/cu13/0.6.3")
    while error := failing_error("4.6.1/cu13/0.6.3"):
        rewrite(folder, [error], as_advised)


@pytest.mark.parametrize(
    "name", [name for name in MANIFESTS if "flash" in name or "sglang" in name]
)
def test_each_static_range_in_a_comprehension_fails(name, tmp_path, releases):
    folder = unpack(library(name), tmp_path)
    findings = errors_of_tracing(folder, "blackwell_helpers.py")
    path = findings[0]["path"]
    original = (folder / path).read_text()
    if name == "flash-attn-4-4.0.0b4":
        # What the file imports works on these releases only once it is repaired.
        dslcheck("compat", "--write", cwd=folder)
        (folder / path).write_text(original)

    def build(environment):
        return releases.start(environment, "library_kernels.py", "ptx_loop", path, folder)

    def plain(line):
        return line.replace("cutlass.range_constexpr", "range")

    refusing, taking = "4.8.0/cu13/0.6.5", "4.9.0/cu13/0.6.5"
    done = build(taking)
    assert done.returncode == 0, done.stderr
    for finding in findings:
        rewrite(folder, [f for f in findings if f is not finding], plain)
        assert "range_constexpr should be preprocessed" in build(refusing).stderr
        (folder / path).write_text(original)
    rewrite(folder, findings, plain)
    done = build(refusing)
    assert done.returncode == 0, done.stderr


def test_the_locals_of_flashinfer_fail_its_kernels(tmp_path, releases):
    manifest = library("flashinfer-python-0.7.8")
    with zipfile.ZipFile(download(manifest)) as archive:
        archive.extractall(unpack(manifest, tmp_path))
    needs = releases.site("flashinfer-needs", [FLASHINFER_NEEDS.split()])

    def build(kernel, argument):
        script = "library_kernels.py", kernel, argument, tmp_path, needs
        return releases.start("4.9.0/cu13/0.6.5", *script)

    [pointer] = errors_of_tracing(tmp_path, "parallel_reduction.py")
    assert f"`{local_of(pointer)}`" in build("split_reduction", "64").stderr
    done = build("split_reduction", "8")
    assert done.returncode == 0, done.stderr

    slot, scale = errors_of_tracing(tmp_path, "gated.py")
    assert f"`{local_of(slot)}`" in build("gated_experts", "0").stderr
    done = build("gated_experts", "2")
    assert done.returncode == 0, done.stderr

    path, base = tmp_path / slot["path"], "route_slot_base = warp_idx"
    path.write_text(path.read_text().replace(base, f"{local_of(slot)} = {base}"))
    assert [f["at"] for f in errors_of_tracing(tmp_path, "gated.py")] == [scale["at"]]
    assert f"`{local_of(scale)}`" in build("gated_experts", "0").stderr

"""Released libraries, against the lines that break with the live packages."""

import ast
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, check, dslcheck, unpack

LIBRARIES = ROOT / "corpus/libraries"
BY_NAME = {"missing-module", "missing-name", "bad-call"}
BREAK = "from cutlass import never_existed"
IMPORTS_DSL = re.compile(r"^ *(import|from) cutlass\b", re.MULTILINE)


def load(path):
    return json.loads(path.read_text())


def errors_by_name(library, findings):
    """The errors, less those of the front end, which must be at the lines that the manifest has."""
    errors = [f for f in findings if f["level"] == "error"]
    assert {f["at"] for f in errors if f["rule"] == "unsupported-syntax"} == set(library["traced"])
    return [f for f in errors if f["rule"] != "unsupported-syntax"]


@pytest.mark.parametrize("manifest", sorted(LIBRARIES.glob("*.json")), ids=lambda path: path.stem)
def test_errors_are_exactly_the_breaks(manifest, tmp_path):
    library = load(manifest)
    judged = library["environments"]
    findings, checked = check(cwd=unpack(library, tmp_path))
    assert checked >= set(judged)

    errors = [f for f in errors_by_name(library, findings) if f["at"] not in library["undecided"]]
    found = {(f["at"], name) for f in errors for name in f["environments"] & set(judged)}
    breaks = library["breaks"]
    assert found == {(at, judged[i]) for b in breaks for at in b["at"] for i in b["environments"]}
    assert {f["rule"] for f in errors if f["environments"] & set(judged)} <= BY_NAME


def break_every_function(path):
    """Starts each function with an import that fails, and returns the numbers of those lines."""
    text = path.read_text()
    lines = text.split("\n")
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    for first in sorted((node.body[0] for node in functions), key=lambda node: -node.lineno):
        at = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])]) - 1
        indent = lines[at][: first.col_offset]
        if indent.isspace():
            lines.insert(at, indent + BREAK)
    path.write_text("\n".join(lines))
    return [number for number, line in enumerate(lines, 1) if line.endswith(BREAK)]


def break_users(folder):
    """Breaks each function in the files that import the DSL, and returns those places."""
    users = [path for path in folder.rglob("*.py") if IMPORTS_DSL.search(path.read_text())]
    return {
        f"{path.relative_to(folder)}:{line}"
        for path in users
        for line in break_every_function(path)
    }


def reported_breaks(folder):
    return {f["at"] for f in check(cwd=folder)[0] if f["symbol"] == "cutlass.never_existed"}


@pytest.mark.parametrize("name", ["flash-attn-4-4.0.0b43", "liger-kernel-0.8.7"])
def test_a_break_in_any_function_is_reported(name, tmp_path):
    folder = unpack(load(LIBRARIES / f"{name}.json"), tmp_path)
    injected = break_users(folder)
    assert len(injected) > 300 and reported_breaks(folder) == injected


@pytest.mark.full
def test_a_break_in_flashinfer_is_reported_unless_it_cannot_show(tmp_path):
    folder = unpack(load(LIBRARIES / "large/flashinfer-python-0.7.8.json"), tmp_path)
    injected = break_users(folder)
    assert len(injected) > 36_000
    texts = {name: (folder / name).read_text() for name in {at.split(":")[0] for at in injected}}

    def silent_among(places):
        """Leaves only these breaks in the code."""
        for name, text in texts.items():
            lines = [
                line if f"{name}:{number}" in places else line.replace(BREAK, "pass")
                for number, line in enumerate(text.split("\n"), 1)
            ]
            (folder / name).write_text("\n".join(lines))
        return places - reported_breaks(folder)

    # One break hides others if it makes a feature fall back, so the silent ones are tried apart.
    hidden = silent_among(injected)
    probes = ("prims_ts/cutlass_dsl.py", "deco_attention/target.py", "deco_attention/runtime.py")
    in_probes = {at for at in hidden if at.split(":")[0].endswith(probes)}
    silent = silent_among(hidden - in_probes) | silent_among(in_probes)
    assert Counter(Path(at.split(":")[0]).name for at in silent) == {
        # Stand-ins for what every release in the range has.
        "iket_compat.py": 40,
        "dense_blockscaled_gemm_sm120_b12x.py": 2,
        "gated_delta_net_chunked.py": 9,
        "gated_delta_net_cp_prefill.py": 9,
        # A patch of private names that no release in the range has.
        "runtime_patches.py": 2,
        # Private functions that are called only under a handler which recovers.
        "compiled_cache.py": 1,
        "fused_stage.py": 7,
        "gemm_base.py": 1,
        "nccl_bitcode.py": 1,
        "rmsnorm_serve_sm90.py": 2,
    }


def test_the_report_on_a_library_with_many_faults_is_short(tmp_path):
    folder = unpack(load(LIBRARIES / "flash-attn-4-4.0.0b4.json"), tmp_path)
    lines = dslcheck(cwd=folder).stdout.splitlines()
    assert 100 < len(lines) <= 200 and max(map(len, lines)) <= 100


def test_one_file_gets_the_findings_of_a_full_run(tmp_path):
    folder = unpack(load(LIBRARIES / "flash-attn-4-4.0.0b4.json"), tmp_path)
    everything, _ = check(cwd=folder)
    for name in ("utils.py", "flash_bwd_sm90.py", "interface.py"):
        path = f"flash_attn/cute/{name}"
        assert check(path, cwd=folder)[0] == [f for f in everything if f["path"] == path]


@pytest.mark.parametrize("options", [[], ["--arch", "sm_90a,sm_120a"]])
def test_the_output_does_not_depend_on_the_number_of_threads(options, tmp_path):
    folder = unpack(load(LIBRARIES / "flash-attn-4-4.0.0b4.json"), tmp_path)
    variables = [{**os.environ, "RAYON_NUM_THREADS": count} for count in ("1", "16")]
    one, many = (dslcheck(*options, "--format=json", cwd=folder, env=env) for env in variables)
    assert one.returncode == 1 and one.stdout == many.stdout


def test_requires_excuses_code_for_new_hardware(tmp_path):
    library = load(LIBRARIES / "flash-attn-4-4.0.0b43.json")
    folder = unpack(library, tmp_path)
    assert [f["at"] for f in errors_by_name(library, check(cwd=folder)[0])] == library["undecided"]
    for at in library["undecided"]:
        path, number = at.split(":")
        lines = (folder / path).read_text().split("\n")
        lines[int(number) - 1] += "  # dslcheck: requires nvidia-cutlass-dsl>=4.8"
        (folder / path).write_text("\n".join(lines))
    assert not errors_by_name(library, check(cwd=folder)[0])


@pytest.mark.full
@pytest.mark.parametrize(
    "manifest", sorted(LIBRARIES.glob("large/*.json")), ids=lambda path: path.stem
)
def test_every_cause_in_a_large_library_is_real(manifest, tmp_path, releases):
    """Each cause has a statement that does what the library does, and is run on each release."""
    library = load(manifest)
    judged = set(library["environments"])
    findings, _ = check(cwd=unpack(library, tmp_path))
    errors = [f for f in errors_by_name(library, findings) if f["environments"] & judged]
    causes = library["causes"]
    assert Counter(f["symbol"] for f in errors) == {c["symbol"]: c["sites"] for c in causes}

    programs = tmp_path / "causes.json"
    programs.write_text(json.dumps([f"import cutlass\n{cause['program']}" for cause in causes]))
    for environment in sorted(judged):
        dsl = "/".join(environment.split("/")[:2])
        failures = releases.run(dsl, "runner.py", programs)
        for cause, failure in zip(causes, failures, strict=True):
            sites = [f for f in errors if f["symbol"] == cause["symbol"]]
            is_reported = any(environment in f["environments"] for f in sites)
            assert (failure is not None) == is_reported, (environment, cause, failure)

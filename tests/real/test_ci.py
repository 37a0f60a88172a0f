"""The CI formats, the action and the workflows, given to the tools that read or lint them."""

import json
import os
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import cmarkgfm
import pytest
import yaml
from harness import ROOT, WORK, dslcheck
from installs import GIT, commit_all, run, wheel

WORKFLOWS = sorted([*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("docs/recipes/*.yml")])
MARKUP = "<img src=x>|[a](b) *c* _d_ `e` ``` ~f~ \\| &amp; www.example.invalid"


def validate(*arguments):
    run(sys.executable, "-m", "check_jsonschema", *arguments)


@pytest.fixture
def marked_up(tmp_path):
    """A project with markup in a file's name, in a message and in the range's origin."""
    code = f"import cutlass.cute as cute\ncute.core.ThrMma\ncute.arch.fence_proxy({MARKUP!r})\n"
    (tmp_path / f"{MARKUP}.py").write_text(code)
    (tmp_path / f"{MARKUP}.txt").write_text("nvidia-cutlass-dsl>=4.5.2\n")
    return tmp_path


def sarif_schema(folder):
    """The standard's own schema, which the crate serde-sarif generates its types from."""
    manifest = '[package]\nname = "schema"\nedition = "2024"\n[lib]\npath = "lib.rs"\n'
    (folder / "Cargo.toml").write_text(manifest + '[dependencies]\nserde-sarif = "=0.8.0"\n')
    crates = json.loads(run("cargo", "metadata", "--format-version=1", cwd=folder).stdout)
    crate = next(one for one in crates["packages"] if one["name"] == "serde-sarif")
    return Path(crate["manifest_path"]).parent / "src/schema.json"


def test_sarif_is_valid(marked_up):
    for name, arguments in {
        "cases": [ROOT / "corpus/cases", "--range", ">=4.2", "--range", "quack-kernels"],
        "clean": [ROOT / "corpus/example", "--range", "==4.4.2"],
        "conflict": ["--range", ">4.6", "--range", "<4.5"],
        "markup": ["--range", f"{MARKUP}.txt"],
    }.items():
        log = dslcheck(*arguments, "--format", "sarif", cwd=marked_up).stdout
        (marked_up / f"{name}.sarif").write_text(log)
    schema = sarif_schema(marked_up)
    assert "2.1.0" in json.loads(schema.read_text())["title"]
    validate("--regex-variant=python", "--schemafile", schema, *marked_up.glob("*.sarif"))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_markup_in_a_project_stays_text_in_markdown(marked_up):
    text = dslcheck("--range", f"{MARKUP}.txt", "--format", "markdown", cwd=marked_up).stdout
    raw_html = cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE
    page = Page(cmarkgfm.github_flavored_markdown_to_html(text, options=raw_html))
    layout = {"h2", "h3", "p", "table", "thead", "tbody", "tr", "th", "td", "br", "code", "pre"}
    assert set(page.tags) == layout
    assert page.tags.count("td") == 4 * text.count("\n| `") >= 8
    assert f"{MARKUP}.py:2" in page.text and f"Range: {MARKUP}.txt" in page.text


def actionlint():
    """The one on PATH, or else conda-forge's, with shellcheck beside it."""
    prefix = WORK / "actionlint"
    if found := shutil.which("actionlint") or shutil.which("actionlint", path=prefix / "bin"):
        return Path(found)
    if not shutil.which("micromamba"):
        pytest.skip("needs actionlint, or micromamba to install it")
    run(
        "micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "actionlint", "shellcheck"
    )
    return prefix / "bin/actionlint"


def test_the_workflows_and_the_action_pass_actionlint(tmp_path):
    # With `uses: ./`, it reads action.yml and checks the inputs that it is given.
    folder = tmp_path / ".github/workflows"
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for path in WORKFLOWS:
        (folder / path.name).write_text(path.read_text().replace("OWNER/dslcheck@v0.1.0", "./"))
    # It reads no steps of an action, so those go into a workflow of their own.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (folder / "steps.yml").write_text(yaml.safe_dump(steps, width=1000))
    commit_all(tmp_path)

    linter = actionlint()
    path = os.pathsep.join([str(linter.parent), os.environ["PATH"]])
    run(linter, cwd=tmp_path, env={"PATH": path})
    validate("--builtin-schema", "github-actions", ROOT / "action.yml")
    validate("--builtin-schema", "github-workflows", *WORKFLOWS)


def action_in(project, tmp_path):
    """A function that runs one step of the action, and the files in which steps tell the runner."""
    files = {name: tmp_path / name for name in ("OUTPUT", "PATH", "STEP_SUMMARY")}
    runner = {f"GITHUB_{name}": str(path) for name, path in files.items()}
    runner |= {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_WORKSPACE": str(project.parent)}
    runner |= {"RUNNER_TEMP": str(tmp_path), "DSLCHECK_PYTHON": sys.executable}
    runner |= {"GITHUB_BASE_REF": "trunk"}
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]

    def step(name, status=0, **inputs):
        found = next(one for one in steps if one.get("id") == name)
        assert inputs.keys() <= found["env"].keys()
        return run("bash", "-ec", found["run"], cwd=project, env=runner | inputs, status=status)

    return step, files


def test_the_action_judges_a_shallow_pull_request_and_compiles_its_tests(tmp_path):
    origin = shutil.copytree(ROOT / "corpus/cases/core-thrmma-annotation", tmp_path / "origin")
    commit_all(origin)
    run(*GIT, "branch", "trunk", cwd=origin)
    (origin / "test_it.py").write_text("def test_it():\n    import kernel\n    kernel.probe()\n")
    commit_all(origin)
    project = tmp_path / "checkout"
    run(*GIT, "clone", "-q", "--depth=1", origin.as_uri(), project)
    step, files = action_in(project, tmp_path)
    step("install", INPUT_WHEEL=str(wheel()))

    step("check", status=1, INPUT_SINCE="false")
    step("check", INPUT_SINCE="true")
    (project / "new.py").write_text("import cutlass.cute as cute\ncute.core.ThrCopy\n")
    annotations = step("check", status=1, INPUT_SINCE="true").stdout
    assert "new.py" in annotations and "kernel.py" not in annotations

    step("verify", status=1, INPUT_VERIFY_ARGS="--env 4.5.2/cu12,4.9.0/cu12 -- test_it.py")
    assert "test_it.py::test_it" in files["STEP_SUMMARY"].read_text()
    assert files["OUTPUT"].read_text().startswith("digest=")


def test_the_actions_steps_install_annotate_and_summarize(tmp_path):
    project = shutil.copytree(ROOT / "corpus/example", tmp_path / "checkout/kernels")
    step, files = action_in(project, tmp_path)
    step("source")
    outputs = dict(line.split("=", 1) for line in files["OUTPUT"].read_text().splitlines())
    # What a hit in the cache leaves.
    shutil.copytree(wheel().parent, outputs["wheels"])
    step("install", INPUT_WHEEL="")
    assert [path.name for path in Path(files["PATH"].read_text().strip()).iterdir()] == ["dslcheck"]

    failed = step("check", status=1, INPUT_SARIF_FILE="out/found.sarif")
    assert "::error title=dslcheck (bad-call),file=kernels/softmax.py,line=14," in failed.stdout
    assert "| `bad-call` |" in files["STEP_SUMMARY"].read_text()
    assert json.loads((project / "out/found.sarif").read_text())["runs"][0]["results"]

    step("install", INPUT_WHEEL=str(wheel()))
    step("check", INPUT_ARGS="--range '== 4.4.2'\n--range 'quack-kernels==0.3.9'")
    assert "$(nowhere)" in step("check", status=2, INPUT_ARGS="$(nowhere)").stderr

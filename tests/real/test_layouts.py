"""A repaired project in each layout is built, installed outside its checkout, and imported."""

import subprocess
import sys
import zipfile

import pytest
from harness import check, dslcheck
from test_compat import PACKAGED, failures, repair

# The two ends of the range, which need different branches of every adapter.
ENVIRONMENTS = ["4.3.5/cu12", "4.9.0/cu12"]
REQUIREMENT = "nvidia-cutlass-dsl>=4.3.5"
BACKENDS = {
    "setuptools": ("setuptools", "setuptools.build_meta"),
    "hatch": ("hatchling", "hatchling.build"),
    "flit": ("flit_core", "flit_core.buildapi"),
    "poetry": ("poetry-core", "poetry.core.masonry.api"),
    "scikit-build": ("scikit-build-core", "scikit_build_core.build"),
}


def pyproject(backend, settings=""):
    requires, module = BACKENDS[backend]
    return f"""\
[build-system]
requires = ["{requires}"]
build-backend = "{module}"
[project]
name = "big"
version = "1"
description = "Kernels"
dependencies = ["{REQUIREMENT}"]
{settings}
"""


def nested(backend, settings=""):
    """The kernel is in `big/cute/ops.py`, below two regular packages."""
    return {
        "pyproject.toml": pyproject(backend, settings),
        "big/__init__.py": "",
        "big/cute/__init__.py": "",
        "big/cute/ops.py": PACKAGED,
    }


SUBPACKAGE = nested("setuptools")
SUBPACKAGE["big/cute/pyproject.toml"] = SUBPACKAGE.pop("pyproject.toml") + (
    '[tool.setuptools]\npackages = ["big.cute"]\npackage-dir = {"big.cute" = "."}\n'
)

# Each layout's files, and the name under which its wheel installs the kernel.
LAYOUTS = {
    "setuptools": (nested("setuptools"), "big.cute.ops"),
    "setuptools-listed": (
        nested("setuptools", '[tool.setuptools]\npackages = ["big.cute"]'),
        "big.cute.ops",
    ),
    "setuptools-subpackage": (SUBPACKAGE, "big.cute.ops"),
    "setuptools-computed": (
        {
            **nested("setuptools"),
            "setup.py": "import setuptools\nsetuptools.setup(packages='big.cute'.split())\n",
        },
        "big.cute.ops",
    ),
    "setuptools-namespace": (
        {"pyproject.toml": pyproject("setuptools"), "src/big/cute/ops.py": PACKAGED},
        "big.cute.ops",
    ),
    "setuptools-module": (
        {
            "pyproject.toml": pyproject("setuptools", '[tool.setuptools]\npy-modules = ["ops"]'),
            "ops.py": PACKAGED,
        },
        "ops",
    ),
    "hatch-inner": (
        nested("hatch", '[tool.hatch.build.targets.wheel]\npackages = ["big/cute"]'),
        "cute.ops",
    ),
    "hatch-ignored": ({**nested("hatch"), ".gitignore": "_*.py\n!__init__.py\n"}, "big.cute.ops"),
    "flit": (nested("flit", '[tool.flit.module]\nname = "big.cute"'), "big.cute.ops"),
    "poetry": (
        nested("poetry", '[tool.poetry]\npackages = [{include = "cute", from = "big"}]'),
        "cute.ops",
    ),
    "scikit-build": (
        nested("scikit-build", '[tool.scikit-build]\nwheel = {cmake = false, packages = ["big"]}'),
        "big.cute.ops",
    ),
}


def write(folder, files):
    for name, text in {".git/HEAD": "", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def uv(*arguments):
    command = [sys.executable, "-m", "uv", *arguments, "-q", "--python", sys.executable]
    subprocess.run(command, check=True)


def build(checkout, folder):
    (manifest,) = checkout.rglob("pyproject.toml")
    uv("build", "--wheel", "--out-dir", folder, manifest.parent)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.mark.full
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_repaired_project_works_from_its_wheel(layout, tmp_path, releases):
    files, module = LAYOUTS[layout]
    write(tmp_path / "checkout", files)
    repair(tmp_path / "checkout")
    wheel = build(tmp_path / "checkout", tmp_path / "dist")
    assert dslcheck(wheel, cwd=tmp_path).returncode == 0

    uv("pip", "install", "--no-deps", "--target", tmp_path / "site", wheel)
    assert not failures(releases, {name: [tmp_path / "site" / module] for name in ENVIRONMENTS})


def test_a_wheel_without_its_generated_module_fails_the_check(tmp_path):
    write(tmp_path / "checkout", nested("setuptools"))
    repair(tmp_path / "checkout")
    with zipfile.ZipFile(tmp_path / "big-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("big-1.dist-info/METADATA", f"Name: big\nRequires-Dist: {REQUIREMENT}\n")
        for name in ("big/cute/__init__.py", "big/cute/ops.py"):
            wheel.write(tmp_path / "checkout" / name, name)
    findings, _ = check(wheel.filename, cwd=tmp_path)
    assert {(f["rule"], f["level"], f["symbol"]) for f in findings} == {
        ("missing-module", "error", "_dsl_compat")
    }

"""Installs that overwrote one another, made from real wheels and mended by the printed commands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import check, dslcheck

DSL = "nvidia-cutlass-dsl"
BASE, CU13 = f"{DSL}-libs-base", f"{DSL}-libs-cu13"
COMPILE = """
import cutlass
import cutlass.cute as cute

@cute.kernel
def kernel(x: cutlass.Float32):
    cute.printf(x)

@cute.jit
def launch(x: cutlass.Float32):
    kernel(x).launch(grid=(1, 1, 1), block=(32, 1, 1))

cute.compile(launch, cutlass.Float32(1))
print("cu" + str(cutlass.CUDA_VERSION.major))
"""


class Environment:
    def __init__(self, folder: Path, tool: str) -> None:
        self.folder, self.tool = folder, tool
        self.python = folder / "env/bin/python"
        options = ["--without-pip"] if tool == "uv" else []
        subprocess.run([sys.executable, "-m", "venv", *options, folder / "env"], check=True)
        [self.site] = folder.glob("env/lib/*/site-packages")
        (folder / "kernel.py").write_text(COMPILE)

    def run(self, action: str, *arguments: str) -> None:
        if self.tool == "uv":
            command = [sys.executable, "-m", "uv", "pip", action, "-q", "--python", self.python]
        else:
            option = "-y" if action == "uninstall" else "--no-compile"
            command = [self.python, "-m", "pip", action, "-q", option]
        subprocess.run([*command, *arguments], check=True)

    def compiled_flavor(self) -> str | None:
        variables = {**os.environ, "CUTE_DSL_ARCH": "sm_100a"}
        # Before 4.5 a kernel can only be traced without a driver.
        if any(self.site.glob("*_libs_base-4.4.*")):
            variables["CUTE_DSL_DRYRUN"] = "1"
        command = [self.python, self.folder / "kernel.py"]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        return done.stdout.split()[-1] if done.returncode == 0 else None

    def mend(self) -> None:
        report = dslcheck("--installed", "env", cwd=self.folder).stdout
        commands = re.findall(r"^    (\S.* (?:un)?install .*)$", report, re.MULTILINE)
        assert commands, report
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = {**os.environ, "PATH": path, "PIP_NO_COMPILE": "0"}
        subprocess.run(
            ["sh", "-ec", "\n".join(commands)], cwd=self.folder, env=variables, check=True
        )


def upgrade_loses_the_pth(env: Environment) -> None:
    env.run("install", f"{DSL}==4.3.5")
    env.run("install", "--no-deps", f"{BASE}==4.4.1")
    env.run("install", "--no-deps", f"{DSL}==4.4.1")


def uninstalling_a_flavor_takes_the_shared_files(env: Environment) -> None:
    env.run("install", f"{DSL}[cu13]==4.5.2")
    env.run("uninstall", CU13)


def a_flavor_is_left_behind(env: Environment) -> None:
    env.run("install", f"{DSL}[cu13]==4.6.2")
    env.run("install", f"{DSL}==4.7.0")


def the_base_wheel_comes_last(env: Environment) -> None:
    env.run("install", f"{DSL}[cu13]==4.5.2")
    env.run("install", "--no-deps", "--force-reinstall", f"{BASE}==4.5.2")


def two_wheels_race(env: Environment) -> None:
    """Which files each wheel wins is chance, so this lays out one outcome."""
    env.run("install", f"{DSL}==4.5.2")
    [library] = env.site.rglob("_cutlass_ir*.so")
    shutil.copy(library, env.folder / "kept")
    env.run("install", "--no-deps", f"{CU13}==4.5.2")
    (env.folder / "kept").replace(library)


def the_named_wheel_is_gone(env: Environment) -> None:
    env.run("install", f"{DSL}==4.6.2")
    env.run("uninstall", DSL)


def case(tool, damage, words, judged, before, after, *marks):
    return pytest.param(
        tool, damage, words, judged, before, after, id=f"{tool}-{damage.__name__}", marks=marks
    )


FULL = pytest.mark.full


@pytest.mark.parametrize(
    ("tool", "damage", "words", "judged", "before", "after"),
    [
        case("uv", upgrade_loses_the_pth, ".pth is missing", "4.4.1/cu12", None, "cu12"),
        case("pip", upgrade_loses_the_pth, ".pth is missing", "4.4.1/cu12", None, "cu12", FULL),
        case(
            "uv",
            uninstalling_a_flavor_takes_the_shared_files,
            "missing",
            "4.5.2/cu12",
            None,
            "cu12",
        ),
        case("uv", a_flavor_is_left_behind, "different releases", "4.7.0/cu12", None, "cu13", FULL),
        case("uv", the_base_wheel_comes_last, "has overwritten", "4.5.2/cu12", "cu12", "cu13"),
        case(
            "pip", the_base_wheel_comes_last, "has overwritten", "4.5.2/cu12", "cu12", "cu13", FULL
        ),
        case("uv", two_wheels_race, "mixes two flavors", "4.5.2/cu13", None, "cu13"),
        case("uv", the_named_wheel_is_gone, "only its .pth file", "4.6.2/cu12", None, "cu12", FULL),
    ],
)
def test_the_printed_commands_mend_it(tmp_path, tool, damage, words, judged, before, after):
    env = Environment(tmp_path, tool)
    damage(env)
    findings, names = check("--installed", "env", cwd=tmp_path)
    [broken] = [finding for finding in findings if finding["rule"] == "broken-install"]
    assert broken["level"] == "error" and words in broken["message"]
    assert names == {judged}
    assert env.compiled_flavor() == before

    env.mend()
    assert check("--installed", "env", cwd=tmp_path)[0] == []
    assert env.compiled_flavor() == after
    shutil.rmtree(tmp_path / "env")


@pytest.mark.parametrize("name", ["4.3.5/cu12", "4.5.2/cu12", "4.5.2/cu13", "4.9.0/cu12"])
def test_a_sound_install_has_no_finding(releases, tmp_path, name):
    (tmp_path / "kernel.py").write_text("import cutlass\n")
    [site] = releases.sites(name)
    assert check("--installed", site, cwd=tmp_path) == ([], {name})

"""The binary, real installs of the DSL, and released libraries, for tests to share."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BINARY = Path(os.environ.get("DSLCHECK_BINARY", TARGET / "debug/dslcheck")).resolve()
WORK = TARGET / "real"
QUACK_NEEDS = ["apache-tvm-ffi", "einops", "torch", "torch-c-dlpack-ext"]


def dslcheck(*arguments, cwd, **options):
    return subprocess.run([BINARY, *arguments], cwd=cwd, capture_output=True, text=True, **options)


def name_of(environment):
    """An environment of a report, without the further packages that `verify` chose for it."""
    return "/".join(value for key, value in environment.items() if key != "releases")


def check(*arguments, cwd):
    """The findings, each with the names of its environments, and the names of all of them."""
    done = dslcheck(*arguments, "--format", "json", cwd=cwd)
    assert done.returncode in (0, 1), done.stderr
    report = json.loads(done.stdout)
    names = list(map(name_of, report["environments"]))
    for finding in report["findings"]:
        finding["at"] = f"{finding['path']}:{finding['line']}"
        finding["environments"] = {names[index] for index in finding["environments"]}
    return report["findings"], set(names)


def verify(*arguments, cwd, **options):
    """The exit status, and the result of each environment by its name."""
    done = dslcheck("verify", "--format", "json", *arguments, cwd=cwd, **options)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    names = list(map(name_of, report["environments"]))
    return done.returncode, {names[one["environment"]]: one for one in report["results"]}


def download(library):
    """The wheel that a manifest describes."""
    wheel = WORK / "wheels" / library["filename"]
    if not wheel.exists():
        platform = wheel.stem.split("-")[-1].split(".")[0]
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
        target = ["--python-version", "3.12", "--platform", platform, "-d", wheel.parent]
        subprocess.run([*pip, *target, f"{library['project']}=={library['version']}"], check=True)
    assert hashlib.sha256(wheel.read_bytes()).hexdigest() == library["sha256"], wheel
    return wheel


def unpack(library, folder):
    """A library's Python files, with its declared range as requirements.txt."""
    with zipfile.ZipFile(download(library)) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name.endswith(".py")])
    (folder / "requirements.txt").write_text("\n".join(library["requirements"]) + "\n")
    return folder


class Releases:
    """Installs made here, not by dslcheck, so that a fault in its installer cannot hide."""

    def __init__(self):
        self.lock = threading.Lock()

    def sites(self, environment):
        version, flavor, *quack = environment.split("/")
        dsl = [[f"nvidia-cutlass-dsl=={version}", "packaging"]]
        if flavor == "cu13":
            # Before 4.6 this wheel overwrites files of the others, so it comes last.
            dsl.append(["--no-deps", f"nvidia-cutlass-dsl-libs-cu13=={version}"])
        sites = [self.site(f"{version}-{flavor}", dsl)]
        for release in quack:
            sites.append(
                self.site(f"quack-{release}", [["--no-deps", f"quack-kernels=={release}"]])
            )
            sites.append(self.site("torch", [QUACK_NEEDS]))
        return sites

    def site(self, name, installs):
        folder = WORK / "sites" / f"{sys.implementation.cache_tag}-{name}"
        uv = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", sys.executable]
        with self.lock:
            if not folder.exists():
                draft = folder.with_name(f"{folder.name}.draft")
                shutil.rmtree(draft, ignore_errors=True)
                for arguments in installs:
                    options = ["--only-binary=:all:", "--target", draft]
                    subprocess.run([*uv, *options, *arguments], check=True)
                draft.rename(folder)
        return folder

    def start(self, environment, script, *arguments):
        """Runs a script that sees this environment and nothing else."""
        sites = list(map(str, self.sites(environment)))
        start = (
            f"import runpy, site, sys; [site.addsitedir(one) for one in {sites}]; sys.argv.pop(0);"
            "runpy.run_path(sys.argv[0], run_name='__main__')"
        )
        command = [sys.executable, "-S", "-c", start, ROOT / "tests/real" / script, *arguments]
        variables = {**os.environ, "CUTE_DSL_DRYRUN": "1", "CUTE_DSL_ARCH": "sm_100a"}
        return subprocess.run(command, env=variables, cwd=WORK, capture_output=True, text=True)

    def run(self, environment, script, *arguments):
        """The JSON that a script prints."""
        done = self.start(environment, script, *arguments)
        assert done.returncode == 0, done.stderr[-2000:]
        return json.loads(done.stdout)

"""The steps of `action.yml`. Inputs come as environment variables, so no shell reads them."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
BUILD_INPUTS = ["Cargo.*", "build.rs", "pyproject.toml", "docs/rules.md"]
BUILD_INPUTS += ["python/**/*.py*", "signatures/*", "src/**/*.rs"]
WORK = Path(os.environ["RUNNER_TEMP"]) / "dslcheck"
WHEELS = WORK / "wheels"
COMMAND = WORK / "bin" / ("dslcheck.exe" if os.name == "nt" else "dslcheck")


def tell_runner(variable: str, line: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        print(line, file=file)


def identify() -> int:
    """Names the build for the cache. The action's ref would not do, since a branch moves."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in BUILD_INPUTS for path in SOURCE.glob(pattern)):
        digest.update(path.relative_to(SOURCE).as_posix().encode() + b"\0" + path.read_bytes())
    tell_runner("GITHUB_OUTPUT", f"digest={digest.hexdigest()}\nwheels={WHEELS}")
    return 0


def install() -> int:
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
    wheel = os.environ.get("INPUT_WHEEL")
    if not wheel and not any(WHEELS.glob("*.whl")):
        subprocess.run([*pip, "wheel", "--wheel-dir", WHEELS, SOURCE], check=True)
    environment = WORK / "environment"
    subprocess.run(
        [sys.executable, "-m", "venv", "--clear", "--without-pip", environment], check=True
    )
    chosen = wheel or next(WHEELS.glob("*.whl"))
    subprocess.run([*pip, "--python", environment, "install", chosen], check=True)

    # Later steps get the command alone, so that it brings no `python` onto their PATH.
    COMMAND.parent.mkdir(exist_ok=True)
    if os.name == "nt":
        shutil.copy(environment / "Scripts" / COMMAND.name, COMMAND)
    else:
        # In a container job, this Python does not find its own library.
        library = shlex.quote(str(Path(sys.base_prefix) / "lib"))
        COMMAND.write_text(
            "#!/bin/sh\n"
            f'export LD_LIBRARY_PATH={library}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"\n'
            f'exec {shlex.quote(str(environment / "bin" / COMMAND.name))} "$@"\n'
        )
        COMMAND.chmod(0o755)
    tell_runner("GITHUB_PATH", str(COMMAND.parent))
    return 0


def check() -> int:
    # A release that could not be recorded fails the job, but the others are still checked.
    wants_snapshot = os.environ.get("INPUT_SNAPSHOT") == "true"
    recorded = subprocess.run([COMMAND, "snapshot"]).returncode if wants_snapshot else 0

    command = [str(COMMAND), "check", *shlex.split(os.environ.get("INPUT_ARGS", "")), "--format"]
    status = subprocess.run([*command, "github"]).returncode
    if status not in (0, 1):
        return status
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("ab") as summary:
        subprocess.run([*command, "markdown"], stdout=summary)
    if path := os.environ.get("INPUT_SARIF_FILE"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("wb") as log:
            subprocess.run([*command, "sarif"], stdout=log)
    return status or recorded


if __name__ == "__main__":
    try:
        sys.exit({"identify": identify, "install": install, "check": check}[sys.argv[1]]())
    except (subprocess.CalledProcessError, ValueError) as error:
        sys.exit(f"error: {error}")

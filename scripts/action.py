"""The steps of `action.yml`. Inputs come as environment variables, so no shell reads them."""

import hashlib
import os
import secrets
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
CACHE = WORK / "cache"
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


def since_base() -> list[str]:
    """The flag that judges a pull request against its base. A checkout has only one commit."""
    branch = os.environ.get("GITHUB_BASE_REF")
    if os.environ.get("INPUT_SINCE") != "true" or not branch:
        return []
    asked = ["git", "rev-parse", "--is-shallow-repository"]
    is_shallow = subprocess.run(asked, capture_output=True, text=True).stdout.strip() == "true"
    base = f"refs/remotes/origin/{branch}"
    is_there = subprocess.run(["git", "show-ref", "--quiet", "--verify", base]).returncode == 0
    if is_shallow or not is_there:
        fetch = ["git", "fetch", "--quiet", "--no-tags", *(["--unshallow"] if is_shallow else [])]
        subprocess.run([*fetch, "origin", f"+refs/heads/{branch}:{base}"], check=True)
    return [f"--since={base}"]


def check() -> int:
    # A release that could not be recorded fails the job, but the others are still checked.
    wants_snapshot = os.environ.get("INPUT_SNAPSHOT") == "true"
    recorded = subprocess.run([COMMAND, "snapshot"]).returncode if wants_snapshot else 0

    arguments = [*shlex.split(os.environ.get("INPUT_ARGS", "")), *since_base()]
    command = [str(COMMAND), "check", *arguments, "--format"]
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


def verify() -> int:
    arguments = shlex.split(os.environ.get("INPUT_VERIFY_ARGS", ""))
    command = [str(COMMAND), "verify", "--pytest", "--compile-only", "--format=markdown"]
    variables = {**os.environ, "DSLCHECK_CACHE_DIR": str(CACHE)}
    done = subprocess.run([*command, *arguments], stdout=subprocess.PIPE, env=variables)
    # The report quotes the tests' own output, which the runner must not take for commands.
    token = secrets.token_hex()
    sys.stdout.buffer.write(f"::stop-commands::{token}\n".encode() + done.stdout)
    sys.stdout.buffer.write(f"::{token}::\n".encode())
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("ab") as summary:
        summary.write(b"\n" + done.stdout)
    if installs := sorted(path.parent.name for path in CACHE.glob("installs/*/site-packages")):
        digest = hashlib.sha256(" ".join(installs).encode()).hexdigest()
        tell_runner("GITHUB_OUTPUT", f"digest={digest}")
    return done.returncode


if __name__ == "__main__":
    steps = {"identify": identify, "install": install, "check": check, "verify": verify}
    try:
        sys.exit(steps[sys.argv[1]]())
    except (subprocess.CalledProcessError, ValueError) as error:
        sys.exit(f"error: {error}")

"""The Rust module, `src/python/`. A result of type `str` is JSON."""

from dslcheck._values import StrPath

__all__ = ["VERSION", "check", "compat", "history", "main", "wheel"]

VERSION: str

def main(arguments: list[str]) -> int: ...
def check(
    selection: dict[str, object],
    hides_known: bool,
    baseline: str | None,
    since: str | None,
    quiet: bool,
) -> str: ...
def compat(
    selection: dict[str, object], output: StrPath | None, write: bool, pin: bool, deprecated: bool
) -> tuple[str, bytes]: ...
def history(name: str, pre: bool) -> str: ...
def wheel(
    targets: list[str],
    sites: list[str] | None,
    gpus: list[str],
    driver: str | None,
    allow: list[str],
) -> str: ...

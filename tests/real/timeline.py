"""A second reader of the snapshot format, written from docs/signatures.md."""

from functools import cache

from packaging.version import Version


@cache
def holds(spans, build):
    version, _, flavor = build.partition("/")
    for span in spans.split():
        bounds, _, only = span.partition("/")
        first, dots, last = bounds.partition("..")
        is_before_end = Version(version) <= Version(last or first) if last or not dots else True
        if Version(first) <= Version(version) and is_before_end and only in ("", flavor):
            return True
    return False


def builds(path):
    rows = (line.split("\t") for line in path.read_text().split("\n\n")[0].splitlines()[3:])
    return [f"{row[1]}/{flavor}".rstrip("/") for row in rows for flavor in row[2:] or [""]]


def facts(path, build):
    """Section, name and fact of all that is recorded for one build."""
    found = set()
    for block in path.read_text().split("\n\n")[1:]:
        heading, *lines = block.splitlines()
        rows = (line.split("\t", 2) for line in lines)
        found |= {(heading[1:-1], name, fact) for name, spans, fact in rows if holds(spans, build)}
    return found

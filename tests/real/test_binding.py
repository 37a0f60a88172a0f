"""Call binding against CPython's own, on generated signatures and calls.

The real introspector describes the generated functions, and they are stored as one more module of
a release that no real one will be.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import zlib

from harness import ROOT, check

PACKAGE = "generated"
NAMES = ["a", "b", "c", "d", "e"]
KEYWORDS = [*NAMES, "self", "rest"]
# How each kind is defined, and how it is reached.
KINDS = [
    ("def f{n}({own}): pass", "f{n}"),
    ("class C{n}:\n def __init__({method}): pass", "C{n}"),
    ("class C{n}:\n def m({method}): pass", "C{n}().m"),
    ("class C{n}:\n def m({method}): pass", "C{n}.m"),
    ("class C{n}:\n @classmethod\n def m({method}): pass", "C{n}.m"),
    ("class C{n}:\n @staticmethod\n def m({own}): pass", "C{n}().m"),
    ("class C{n}:\n def __call__({method}): pass\nf{n} = C{n}()", "f{n}"),
    ("def g{n}({own}): pass\nf{n} = functools.partial(g{n}, {fixed})", "f{n}"),
]


def parameters(rng):
    names = rng.sample(NAMES, rng.randint(0, 4))
    only, positional = sorted(rng.choices(range(len(names) + 1), k=2))
    required = rng.randint(0, positional)
    words = [name + "=0" * (at >= required) for at, name in enumerate(names[:positional])]
    if only and rng.random() < 0.5:
        words.insert(only, "/")
    keywords = [name + rng.choice(["", "=0"]) for name in names[positional:]]
    words += ["*rest"] if rng.random() < 0.25 else ["*"] * bool(keywords)
    return words + keywords + ["**more"] * (rng.random() < 0.25)


def definition(rng, number):
    """The code that defines something to call, and the expression for it."""
    words = parameters(rng)
    by_position = words[: words.index("/")] if "/" in words else []
    named = [word[0] for word in words[len(by_position) :] if word[0] in NAMES]
    takes_one = bool(words) and words[0][0] in NAMES
    fixed = [f"{rng.choice(named)}=1"] if named and rng.random() < 0.5 else ["1"] * takes_one
    # A method may also take its object among its `*args`.
    first = [] if words[:1] == ["*rest"] and rng.random() < 0.5 else ["self"]
    lists = {"own": words, "method": first + words, "fixed": fixed}
    texts = {key: ", ".join(value) for key, value in lists.items()}
    return [template.format(n=number, **texts) for template in rng.choice(KINDS)]


def arguments(rng):
    words = ["1"] * rng.choice([0, 0, 1, 1, 2, 2, 3, 4])
    if rng.random() < 0.2:
        words.insert(rng.randint(0, len(words)), "*args")
    words += [f"{name}=1" for name in rng.sample(KEYWORDS, rng.choice([0, 0, 1, 1, 2]))]
    return ", ".join(words + ["**kwargs"] * (rng.random() < 0.2))


def can_bind(call, namespace):
    """Whether CPython takes the call with some content of its `*args` and `**kwargs`."""
    code = compile(call, "call", "eval")
    lengths = range(6 if "*args" in call else 1)
    sizes = range(6 if "**kwargs" in call else 1)
    keys = [keys for size in sizes for keys in itertools.combinations([*NAMES, "self"], size)]
    for length, chosen in itertools.product(lengths, keys):
        try:
            eval(code, namespace, {"args": [1] * length, "kwargs": dict.fromkeys(chosen)})
        except TypeError:
            continue
        return True
    return False


def record(source, folder):
    """Stores what the introspector sees of a module, in format 1."""
    site, facts = folder / ".site", folder / ".site/facts"
    (site / PACKAGE).mkdir(parents=True)
    (site / PACKAGE / "__init__.py").write_text(source)
    request = {"module": PACKAGE, "site": [str(site)], "output": str(facts), "tables": None}
    request |= {"dependencies": [], "hidden": "<hidden>", "patches": False}
    (site / "request").write_text(json.dumps(request))
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "python/dslcheck")}
    command = [sys.executable, "-B", "-m", "introspect", site / "request"]
    subprocess.run(command, env=variables, check=True)

    rows = [("cutlass", "<module>", "module")]
    for line in facts.read_text().replace(PACKAGE, f"cutlass.{PACKAGE}").splitlines():
        key, fact = line.split("\t", 1)
        section, _, name = key.partition(":")
        rows.append((section, name or "<module>", fact))
    body = "release\t90.0\tcu12\n"
    for section, group in itertools.groupby(sorted(rows), key=lambda row: row[0]):
        body += f"\n[{section}]\n" + "".join(f"{name}\t90.0\t{fact}\n" for _, name, fact in group)
    head = "dslcheck-signatures\t1\npackage\tnvidia-cutlass-dsl\n"
    text = f"{head}checksum\t{zlib.crc32(body.encode()):08x}\n{body}"
    (folder / "nvidia-cutlass-dsl.txt").write_text(text)
    (folder / "pyproject.toml").write_text("[tool.dslcheck]\nrange = '==90.0'\nsignatures = '.'\n")


def test_a_call_is_an_error_exactly_where_cpython_refuses_it(request, tmp_path):
    rng = random.Random(request.config.getoption("--seed"))
    count = 3000 if request.config.getoption("--full") else 300
    defined = [definition(rng, number) for number in range(count)]
    source = "import functools\n" + "".join(f"{code}\n" for code, _ in defined)
    record(source, tmp_path)
    calls = [(code, f"{callee}({arguments(rng)})") for code, callee in defined for _ in range(12)]
    lines = [f"def _(args, kwargs): {PACKAGE}.{call}\n" for _, call in calls]
    (tmp_path / "calls.py").write_text("".join([f"from cutlass import {PACKAGE}\n", *lines]))

    findings, _ = check(cwd=tmp_path)
    assert {finding["rule"] for finding in findings} == {"bad-call", "bad-method-call"}
    reported = {finding["line"] - 2 for finding in findings if finding["level"] == "error"}
    namespace = {}
    exec(source, namespace)
    refused = {at for at, (_, call) in enumerate(calls) if not can_bind(call, namespace)}

    def show(indexes):
        return "\n\n".join("\n".join(calls[at]) for at in sorted(indexes)[:8])

    print(f"{len(calls)} calls, of which CPython refuses {len(refused)}")
    false, silent = reported - refused, refused - reported
    assert not false, f"{len(false)} false errors:\n{show(false)}"
    assert not silent, f"{len(silent)} silent passes:\n{show(silent)}"
    assert 0.2 < len(refused) / len(calls) < 0.8

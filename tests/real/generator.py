"""Makes small programs from the timeline: one use of a name, under a guard that may be wrong."""

import random
import textwrap
from collections import defaultdict
from dataclasses import dataclass

import timeline

HEADER = """\
import contextlib, importlib, importlib.metadata, importlib.util, inspect
from packaging.version import Version
import cutlass
V = importlib.metadata.version("nvidia-cutlass-dsl")
x = object()
"""
HANDLERS = [
    "ImportError",
    "ModuleNotFoundError",
    "AttributeError",
    "(ImportError, AttributeError)",
    "RuntimeError",
    "Exception",
]
DEFINITIONS = ("alias", "class", "function", "instance", "member", "partial", "staticmethod")
# Dummy arguments are harmless to functions that only build IR.
CALLABLE_IN = ("cutlass.cute", "cutlass._mlir.dialects", "cutlass.pipeline")


@dataclass(frozen=True)
class Name:
    module: str
    name: str
    signatures: tuple


def names(path, builds):
    """The names that differ between the builds, and those that do not."""
    seen, skipped = defaultdict(lambda: defaultdict(set)), set()
    for build in builds:
        for module, name, fact in timeline.facts(path, build):
            if fact == "unknown" or (name == "<module>" and ("unloaded" in fact or "open" in fact)):
                skipped.add(module)
            elif module.startswith("cutlass") and fact.startswith(DEFINITIONS) and "__" not in name:
                seen[module, name][fact].add(build)
    changing, stable = [], []
    for (module, name), facts in sorted(seen.items()):
        if module not in skipped and "<" not in name:
            is_callable = module.startswith(CALLABLE_IN) and "." not in name
            functions = [fact for fact in sorted(facts) if fact.startswith("function")]
            known = is_callable and not any("\t?" in f or "@traced" in f for f in functions)
            signatures = tuple(tuple(fact.split("\t")[1:]) for fact in functions if known)
            is_stable = list(facts.values()) == [set(builds)]
            (stable if is_stable else changing).append(Name(module, name, signatures))
    return changing, stable


class Generator:
    def __init__(self, path, builds, seed):
        self.random = random.Random(seed)
        self.versions = sorted({build.split("/")[0] for build in builds})
        changing, stable = names(path, builds)
        handwritten = [name for name in changing if "_mlir" not in name.module]
        resigned = [name for name in changing if len(name.signatures) > 1]
        self.pools = [changing, handwritten, handwritten, resigned, resigned, stable]

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self):
        return self.pick(*self.pick(*self.pools))

    def arguments(self, signature):
        words, by_keyword = [], False
        for field in signature:
            parameter = field.split(":")[0].split(" =")[0]
            if not parameter.isidentifier():
                by_keyword = by_keyword or parameter.startswith("*")
            elif self.random.random() < (0.2 if " = " in field else 0.95):
                by_keyword = by_keyword or self.random.random() < 0.2
                words.append(f"{parameter}=x" if by_keyword else "x")
        return ", ".join(words)

    def use(self, name, may_call):
        first, _, rest = name.name.partition(".")
        tail = f".{rest}" if rest else ""
        if may_call and name.signatures:
            tail = f"({self.arguments(self.pick(*name.signatures))})"
        return self.pick(
            f"import {name.module} as m\nm.{first}{tail}",
            f"from {name.module} import {first} as n\nn{tail}",
            f"import {name.module} as m\nalias = m.{first}\nalias{tail}",
            f"m = importlib.import_module({name.module!r})\ngetattr(m, {first!r}){tail}",
        )

    def condition(self, name):
        """Statements that set `ok`, from the name that will be used or from another."""
        name = self.pick(name, name, self.name())
        first, version = name.name.partition(".")[0], self.pick(*self.versions)
        release = tuple(int(part) for part in version.split(".")[:2])
        order = self.pick("<", "<=", ">=", ">", "==", "!=")
        fields = [field for signature in name.signatures for field in signature] or ["res"]
        parameter = self.pick(*fields).split(":")[0].split(" =")[0]
        probes = [
            f"hasattr(p, {first!r})",
            f"getattr(p, {first!r}, None) is not None",
        ]
        if name.signatures:
            signature = f"inspect.signature(p.{first}).parameters"
            probes += [f"hasattr(p, {first!r}) and {parameter!r} in {signature}"] * 2
        attempt = f"try:\n    import {name.module} as p\nexcept Exception:\n    ok = False\nelse:\n"
        return self.pick(
            *[f"{attempt}    ok = {self.pick(*probes)}"] * 4,
            f"ok = Version(V) {order} Version({version!r})",
            f"ok = tuple(int(part) for part in V.split('.')[:2]) {order} {release}",
            "ok = hasattr(cutlass, 'CUDA_VERSION') and cutlass.CUDA_VERSION.major == 13",
            f"try:\n    ok = importlib.util.find_spec({name.module!r}) is not None\n"
            "except Exception:\n    ok = False",
        )

    def program(self):
        name = self.name()

        def block(text):
            return textwrap.indent(text, "    ")

        # Whatever a call raises would reach a handler too, so no call is made under one.
        bare, call = self.use(name, False), self.use(name, True)
        test, other = self.pick("ok", "ok", "not ok"), self.use(self.name(), False)
        condition, handler = self.condition(name), self.pick(*HANDLERS)
        helper = f"def probe():\n{block(condition)}\n    return {test}\n"
        early = block(f"if not ({test}):\n    return\n{call}")
        return HEADER + self.pick(
            call,
            f"{condition}\nif {test}:\n{block(call)}",
            f"{condition}\nif {test}:\n{block(call)}\nelse:\n{block(other)}",
            f"{condition}\ndef f():\n{early}\nf()",
            f"{helper}def f():\n{block(call)}\nprobe() and f()",
            f"try:\n{block(bare)}\nexcept {handler}:\n{block(other)}",
            f"try:\n{block(bare)}\nexcept {handler}:\n    pass\nelse:\n{block(call)}",
            f"with contextlib.suppress({handler.strip('()')}):\n{block(bare)}",
        )

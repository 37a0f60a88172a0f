"""Small projects for `dslcheck verify` to run."""

import subprocess
import textwrap

# `cute.make_fragment` is gone from 4.6, so only `fragile` breaks there.
KERNELS = """
    import cutlass
    import cutlass.cute as cute

    @cute.kernel
    def _steady(x: cutlass.Float32, factor: cutlass.Constexpr):
        cute.printf(x * factor)

    @cute.jit
    def steady(x: cutlass.Float32, factor: cutlass.Constexpr = 1):
        _steady(x, factor).launch(grid=(1, 1, 1), block=(32, 1, 1))

    @cute.kernel
    def _fragile(x: cutlass.Float32):
        cute.make_fragment((4,), cutlass.Float32).fill(x)
        cute.printf(x, x)

    @cute.jit
    def fragile(x: cutlass.Float32):
        _fragile(x).launch(grid=(1, 1, 1), block=(32, 1, 1))

    @cute.kernel
    def _forgotten():
        pass

    @cute.jit
    def scale(t: cute.Tensor, factor: cutlass.Float32):
        t[0] = t[0] * factor

    def checked():
        assert hasattr(cute, "make_fragment"), "this release is not supported"
"""
HEADER = """
import os
from importlib.metadata import version

import numpy as np
import pytest
from cutlass.cute.runtime import from_dlpack
from kern import ops

IS_NEW = version("nvidia-cutlass-dsl") == "4.9.0"
"""
OLD, NEW = "4.5.2/cu12", "4.9.0/cu12"
BOTH = ["--env", f"{OLD},{NEW}", "--jobs", "2"]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return folder


def library(folder, tests="", **others):
    """A package `kern` with the kernels above, and these tests of it."""
    files = {
        "requirements.txt": "nvidia-cutlass-dsl>=4.5\n",
        "kern/__init__.py": "",
        "kern/ops.py": KERNELS,
        "tests/test_ops.py": HEADER + textwrap.dedent(tests),
    }
    return write(folder, files | others)


def by_name(result):
    """A result's tests, without their file's name."""
    return {test["id"].split("::")[-1]: test for test in result["tests"]}


def statuses_of(result):
    return {name: test["status"] for name, test in by_name(result).items()}


def git(folder, *arguments):
    settings = ["user.name=test", "user.email=test@example.invalid", "protocol.file.allow=always"]
    options = [part for setting in settings for part in ("-c", setting)]
    return subprocess.check_output(["git", *options, *arguments], cwd=folder, text=True)


def commit(folder):
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Change"]):
        git(folder, *arguments)

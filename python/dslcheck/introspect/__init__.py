"""Describes an installed package as timeline facts.

`dslcheck snapshot` embeds this package and runs it in a clean child process. It uses only the
standard library. docs/signatures.md defines the facts that it writes.
"""

from typing import TypeAlias

Fact: TypeAlias = tuple[str, ...]
"""A kind, such as `function` or `alias`, followed by its fields."""

Entry: TypeAlias = tuple[str, Fact]
"""A key, such as `cutlass.cute.core:make_layout`, and one fact about it."""

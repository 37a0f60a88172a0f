"""What the fixtures that several tests share have done, whichever test happened to be first."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from .. import activity, seeds
from ..report import Output


class SharedFixtures:
    def __init__(self) -> None:
        # The names of those that hold results which were never computed.
        self.stale: set[str] = set()
        # The tensors that each one's launches left, by its definition.
        self.outputs: dict[Any, list[Output]] = {}

    @contextlib.contextmanager
    def setting_up(self, fixture: Any) -> Iterator[None]:
        seen = activity.current
        own = seen.launches, seen.readings, seen.outputs
        seen.readings, seen.outputs = 0, []
        seeds.seed_for_call()
        yield
        seeds.seed_for_call()
        if seen.has_skipped:
            self.stale.add(fixture.argname)
        self.outputs[fixture] = [
            dataclasses.replace(output, name=f"fixture {fixture.argname}, {output.name}")
            for output in seen.outputs
        ]
        seen.launches, seen.readings, seen.outputs = own

    def has_stale(self, item: Any) -> bool:
        return not self.stale.isdisjoint(getattr(item, "fixturenames", ()))

    def outputs_for(self, item: Any) -> list[Output]:
        """Those of the fixtures that a running test has asked for, in whatever way."""
        used = getattr(getattr(item, "_request", None), "_fixture_defs", {})
        return [output for name in sorted(used) for output in self.outputs.get(used[name], [])]

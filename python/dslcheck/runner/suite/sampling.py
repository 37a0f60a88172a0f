"""Chooses few of a test's parameter sets, such that each value of each parameter is in one."""

import functools
import inspect
import random
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from .ids import id_of

# A parameter's name, and one of its values.
Value = tuple[str, Hashable]
# How often to try another set for the values of one that skipped itself.
MOST_SUBSTITUTES = 8
# A value that is in all the skipped sets, when they are this many, is given up.
CONVINCING_SKIPS = 3


class Pick(NamedTuple):
    item: Any
    # The values that no earlier pick has.
    values: frozenset[Value]
    # The test's sets that were not picked, in the seeded order.
    others: list[Any]


def sample(items: list[Any], named: list[str], also: set[str]) -> list[Pick]:
    """The picks, in the order of collection.

    A set that the command line names is always one, and so is one whose id is in `also`.
    """
    functions: dict[str, list[Any]] = {}
    for item in items:
        functions.setdefault(function_of(item), []).append(item)
    picks = {}
    for function, sets in functions.items():
        # Seeded by the test's name, so that adding one test changes no other's sample.
        sets.sort(key=id_of)
        random.Random(function).shuffle(sets)
        sets.sort(key=is_marked_to_skip)
        given = [item for item in sets if id_of(item) in also]
        chosen = dict.fromkeys(given, frozenset[Value]()) | dict(cover(sets, given))
        for item in sets:
            if not values_of(item) or any(one.endswith(f"::{item.name}") for one in named):
                chosen.setdefault(item, frozenset())
        others = [item for item in sets if item not in chosen]
        picks.update({item: Pick(item, values, others) for item, values in chosen.items()})
    return [picks[item] for item in items if item in picks]


def cover(sets: list[Any], given: list[Any]) -> Iterator[tuple[Any, frozenset[Value]]]:
    """Takes the set with the most new values, until there are none. Skipped sets come last."""
    covered = {value for item in given for value in values_of(item)}
    for is_skipped in (False, True):
        values = {item: values_of(item) for item in sets if is_marked_to_skip(item) == is_skipped}
        while values := {item: new for item, own in values.items() if (new := own - covered)}:
            best = max(values, key=lambda item: len(values[item]))
            covered |= values[best]
            yield best, values[best]


class Substitutes:
    """Finds other sets for the values of a pick that skipped itself, and so tested none of them."""

    def __init__(self, pick: Pick) -> None:
        self.wanted = set(pick.values)
        self.candidates = [item for item in pick.others if not is_marked_to_skip(item)]
        self.skipped = [values_of(pick.item)]
        self.tries = 0

    def next(self) -> Any:
        """One of the values that all the skipped sets share is the likely reason for skipping."""
        suspects = frozenset.intersection(*self.skipped)
        if len(self.skipped) >= CONVINCING_SKIPS:
            self.wanted -= suspects

        def merit(item: Any) -> tuple[int, int]:
            own = values_of(item)
            return -len(own & suspects), len(own & self.wanted)

        useful = [item for item in self.candidates if values_of(item) & self.wanted]
        if not useful or self.tries == MOST_SUBSTITUTES:
            return None
        self.tries += 1
        self.candidates.remove(best := max(useful, key=merit))
        return best

    def note(self, item: Any, has_skipped: bool) -> None:
        if has_skipped:
            self.skipped.append(values_of(item))
        else:
            self.wanted -= values_of(item)


def function_of(item: Any) -> str:
    if made := generated(item):
        return f"{id_of(item.parent)}::{made[0]}"
    return id_of(item).split("[")[0]


@functools.cache
def generated(item: Any) -> tuple[str, dict[str, object]] | None:
    """The function and the parameters of a test that `parameterized` or torch has made.

    They define a method for each set, so pytest does not know that the methods belong together.
    """
    function = getattr(item, "function", None)
    if not inspect.isfunction(function) or hasattr(item, "callspec"):
        return None
    if function.__code__.co_name == "instantiated_test":
        parameters = next(iter(function.__defaults__ or ()), None)
        return (function.__name__, parameters) if isinstance(parameters, dict) else None
    if function.__code__.co_name == "standalone_func":
        kept = inspect.getclosurevars(function).nonlocals
        if {"func", "p"} <= kept.keys():
            by_place = {str(place): value for place, value in enumerate(kept["p"].args)}
            return kept["func"].__name__, by_place | kept["p"].kwargs
    return None


def values_of(item: Any) -> frozenset[Value]:
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if made := generated(item):
        parameters = made[1]
    return frozenset((name, identity(value)) for name, value in parameters.items())


def identity(value: object) -> Hashable:
    """Plain values are the same if they are equal. Others, such as tensors, cannot be compared."""
    if isinstance(value, (tuple, list)):
        return tuple(map(identity, value))
    is_plain = value is None or isinstance(value, (int, float, str, bytes))
    return repr(value) if is_plain else id(value)


def is_marked_to_skip(item: Any) -> bool:
    for mark in item.iter_markers():
        conditions = mark.args if mark.name == "skipif" else ()
        if mark.name == "skip" or any(condition is True for condition in conditions):
            return True
    return False

"""Replaces functions by fixed answers."""

from collections.abc import Callable, Mapping
from typing import Any


def always(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


def set_answers(owner: object, answers: Mapping[str, object]) -> None:
    for name, answer in answers.items():
        setattr(owner, name, always(answer))

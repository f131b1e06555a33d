"""The errors that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """Something the user gave cannot be used. The message names the cause and the remedy."""


class TrainingFailed(Exception):
    """The one model that was asked for could not be trained."""


@contextmanager
def naming(where: str) -> Iterator[None]:
    """Say where a refusal arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Word the refusal of a name, suggesting the nearest valid one."""
    names = list(known)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none."
    return f"unknown {kind} '{name}'.{hint} {choices}"

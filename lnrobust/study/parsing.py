"""YAML, within limits that keep a small text from taking much time or memory."""

from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import DuplicateKeyError

from lnrobust.errors import InputError

MAX_CHARACTERS = 2_000_000  # with every alias written out
MAX_DEPTH = 32


def parse_yaml(content: bytes | str, where: str) -> Any:
    if len(content) > MAX_CHARACTERS:
        raise InputError(f"{where} is longer than the limit of {MAX_CHARACTERS:,} characters. Is it the right file?")
    try:
        _check_extent(YAML(typ="safe", pure=True).parse(content), where)
        return YAML(typ="safe", pure=True).load(content)
    except DuplicateKeyError as error:
        line = error.problem_mark.line + 1
        raise InputError(f"{where}, line {line}: {error.problem.split(' with ')[0]}. Keep one of them.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{where} is not valid YAML: {error}") from None


def _check_extent(stream: Iterable[Any], where: str) -> None:
    """Measure the document as if its aliases were written out, without building it."""
    size = 0
    anchored: dict[str, tuple[int, int]] = {}  # each finished anchor's size and depth
    opened: list[tuple[str, int]] = []  # each open collection's anchor, and the size before it
    deepest = [0]  # the depth of what the document, and each open collection, holds so far
    for event in stream:
        depth = 0
        if isinstance(event, events.CollectionStartEvent):
            anchored[event.anchor] = 0, MAX_DEPTH + 1  # an alias to it from within would nest without end
            opened.append((event.anchor, size))
            deepest.append(0)
            size += 1
        elif isinstance(event, events.CollectionEndEvent):
            (anchor, before), depth = opened.pop(), deepest.pop() + 1
            anchored[anchor] = size - before, depth
        elif isinstance(event, events.ScalarEvent):
            anchored[event.anchor] = 1 + len(event.value), 0
            size += 1 + len(event.value)
        elif isinstance(event, events.AliasEvent):
            added, depth = anchored.get(event.anchor, (0, 0))
            size += added
        deepest[-1] = max(deepest[-1], depth)
        if len(opened) + deepest[-1] > MAX_DEPTH:
            raise InputError(f"{where}, line {event.start_mark.line + 1}: it nests more than {MAX_DEPTH} levels deep.")
        if size > MAX_CHARACTERS:
            raise InputError(
                f"{where}, line {event.start_mark.line + 1}: with its aliases written out, it passes the limit of "
                f"{MAX_CHARACTERS:,} characters. Use fewer aliases within aliases."
            )

"""Saying that something slow is under way."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress


@contextmanager
def progress(message: str, total: int | None, *, least: int = 0) -> Iterator[Callable[[int], None]]:
    """Write a line on stderr, with a bar under it on a terminal. Yield the function that advances the bar.

    A total under `least` is soon done, and gets neither.
    """
    if total is not None and total < least:
        yield lambda _: None
        return
    print(message, file=sys.stderr, flush=True)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task("", total=total))

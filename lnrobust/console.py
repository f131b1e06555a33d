"""Messages and progress on standard error: live on a terminal, plain lines in a log."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

Advance = Callable[[float, str], None]


def printable(text: str) -> str:
    """Disarm control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


class Messages:
    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def say(self, text: str) -> None:
        self._console.print(printable(text))

    @contextmanager
    def progress(self, cells: int, cost: float, noun: str = "cells") -> Iterator[Advance]:
        """Yield a function to call with each ended cell's cost and outcome. Time left is reckoned by cost."""
        columns = SpinnerColumn(), BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        bar = Progress(*columns, console=self._console, transient=True, refresh_per_second=2)
        task = bar.add_task(f"0/{cells} {noun}", total=cost)
        started, ended = time.monotonic(), 0

        def advance(spent: float, outcome: str) -> None:
            nonlocal ended
            ended += 1
            bar.advance(task, spent)
            done = bar.tasks[0].completed
            left = timedelta(seconds=round((time.monotonic() - started) * max(0, cost - done) / done))
            bar.update(task, description=f"{ended}/{cells} {noun}, about {left} left")
            self.say(f"[{ended}/{cells}] {outcome}" + ("" if self._console.is_terminal else f" ({left} left)"))

        if not self._console.is_terminal:
            yield advance
            return
        with bar:
            yield advance

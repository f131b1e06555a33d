"""What the user is told about how the data was read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from lnrobust.errors import InputError
from lnrobust.text import counted


@dataclass
class Notes:
    """Lines for the user. They reach the tracking store, so file names and ids belong in errors only."""

    skip_bad_rows: bool = False
    lines: list[str] = field(default_factory=list)

    def add(self, line: str) -> None:
        if line not in self.lines:
            self.lines.append(line)

    def dropped(self, count: int, reason: str) -> None:
        if count:
            self.add(f"Left out {counted(count, 'row')} {reason}.")

    def bad_rows(self, examples: Sequence[str], problem: str, remedy: str) -> None:
        """Refuse the rows that `examples` describe, or count them if the user chose to skip such rows."""
        if examples and not self.skip_bad_rows:
            raise InputError(
                f"found {counted(len(examples), 'row')} {problem}: {first_few(examples)}. "
                f"{remedy}. To leave such rows out, set `skip_bad_rows: true`."
            )
        self.dropped(len(examples), problem)


def first_few(texts: Iterable[str], limit: int = 5) -> str:
    listed = list(texts)
    shown = (text if text.isprintable() else repr(text) for text in listed[:limit])
    return ", ".join(shown) + (f" and {len(listed) - limit:,} more" if len(listed) > limit else "")

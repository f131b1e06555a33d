"""Naming, choosing and merging classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from lnrobust.data import findings, spelling
from lnrobust.data.notes import Notes, first_few
from lnrobust.errors import InputError
from lnrobust.study.data import MultiLabel


@dataclass(frozen=True)
class Vocabulary:
    """How a cell becomes a class. It is kept, so that a second label column is read just like the first."""

    classes: tuple[str, ...]
    positions: Mapping[str, int]  # by spelling key
    rest: int = -1  # the position of the class that takes all other labels
    rule: MultiLabel | None = None  # for cells that list findings

    def position(self, label: str) -> int:
        """Return a label's class position, or -1 if it has none."""
        return self.positions.get(spelling.key(label), self.rest) if label else -1

    def read(self, cells: pd.Series) -> pd.Series:
        if self.rule:
            cells, _ = findings.one_label(findings.from_cells(cells, self.rule, Notes()), self.rule)
        return cells.map(self.position)


def name_numbers(numbers: Sequence[str], names: Sequence[str]) -> dict[str, str] | None:
    """Pair numbered labels, in order, with `names`. Return None if they are not numbers or the names do not fit."""
    keys = [spelling.key(number) for number in numbers]
    if not all(key.removeprefix("-").isdecimal() for key in keys):
        return None
    if len(numbers) == len(names):
        return dict(zip(numbers, names, strict=True))
    if all(0 <= int(key) < len(names) for key in keys):  # some class has no images
        return {number: names[int(key)] for number, key in zip(numbers, keys, strict=True)}
    return None


def commonest(labels: pd.Series, classes: Sequence[str], count: int) -> list[str]:
    """Return the `count` commonest of `classes`, in their old order."""
    sizes = labels.value_counts().reindex(classes, fill_value=0)
    largest = sizes.sort_values(ascending=False, kind="stable").index[:count]
    return [name for name in classes if name in largest]


def merged(classes: Sequence[str], merge: Mapping[str, str | Sequence[str]]) -> Vocabulary:
    """Merge classes. The one that takes the rest comes first, as the negative class does everywhere."""
    rest = [name for name, members in merge.items() if members == "rest"]
    if len(rest) > 1:
        raise InputError(f"`merge` gives the rest to {first_few(rest)}. Only one class can take it.")
    new_name: dict[str, str] = {}
    for name, members in merge.items():
        for member in () if members == "rest" else members:
            if new_name.setdefault(spelling.look_up(member, classes, "class"), name) != name:
                raise InputError(f"`merge` puts '{member}' into two classes. Keep it in one.")
    for name in classes:
        new_name.setdefault(name, rest[0] if rest else name)
    new_classes = tuple(dict.fromkeys([*rest, *new_name.values()]))
    # The new names count as labels too, as in a table of corrections.
    targets = {name: name for name in new_classes} | new_name
    positions = {spelling.key(label): new_classes.index(name) for label, name in targets.items()}
    return Vocabulary(new_classes, positions, rest=0 if rest else -1)

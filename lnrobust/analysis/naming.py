"""Labels for the values of an axis: as short as possible, yet different for whatever differs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from lnrobust.study import CellInfo, Pick, show, with_options


def varying(options: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the keys on which the mappings disagree."""
    keys = dict.fromkeys(key for each in options for key in each)
    return [key for key in keys if any(each.get(key) != options[0].get(key) for each in options)]


def labels(picks: Sequence[Pick]) -> list[str]:
    """Label each pick, spelling out only the options that tell namesakes apart."""
    namesakes = defaultdict(list)
    for pick in picks:
        namesakes[pick.label].append(_described(pick))
    telling = {label: varying(group) for label, group in namesakes.items()}
    return [
        with_options(pick.label, {key: value for key, value in _described(pick).items() if key in telling[pick.label]})
        for pick in picks
    ]


def _described(pick: Pick) -> dict[str, Any]:
    return {"name": pick.name, **pick.options}


def variant_labels(studies: Sequence[str], cells: Sequence[CellInfo]) -> list[str]:
    """Name each cell's variant by its study, and by what differs among that study's data and recipes."""
    variants: dict[str, dict[str, CellInfo]] = defaultdict(dict)
    for study, cell in zip(studies, cells, strict=True):
        variants[study][cell.variant] = cell
    names = {}
    for study, found in variants.items():
        names_suffice = len({cell.data for cell in found.values()}) == len(
            {cell.data_digest for cell in found.values()}
        )
        data_varies = len({cell.data_digest for cell in found.values()}) > 1
        keys = varying([_conditions(cell) for cell in found.values()])
        for variant, cell in found.items():
            data = cell.data if names_suffice else f"{cell.data} #{cell.data_digest[:6]}"
            changes = {"data": data} if data_varies else {}
            names[study, variant] = with_options(
                study, changes | {key: show(_conditions(cell).get(key)) for key in keys}
            )
    return [names[study, cell.variant] for study, cell in zip(studies, cells, strict=True)]


def _conditions(cell: CellInfo) -> dict[str, Any]:
    return cell.training | {"reduced": cell.reduced_group or "all"}

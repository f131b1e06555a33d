"""An audit's results for the whole set: as numbers for programs, and in words. Neither names an image."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from lnrobust.analysis.document import Section, Table, listed, p_text
from lnrobust.auditing.subgroups import FEWEST_UNITS
from lnrobust.auditing.verdict import FEWEST_TO_JUDGE, Verdict
from lnrobust.text import counted

FORMAT_VERSION = 1
_SMALL_SET = 3000
_LEAKS = {"identical": "identical image", "similar": "near-duplicate", "unit": "patient or lesion"}
_LEAK_PLURALS = {"unit": "patients or lesions"}


def numbers(verdict: Verdict, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """The content of summary.json."""
    estimate, judged, tests = verdict.estimate, verdict.judgeable, tables["subgroups"]
    crossing = tables["leaks"].groupby("kind")["set"].nunique()
    return {
        "format": FORMAT_VERSION,
        "images": len(verdict.rows),
        "judgeable": judged,
        "held_out_auc": verdict.auc,
        "estimated_noise_rate": estimate.rate if judged else None,
        "flagged": int(verdict.flagged.sum()),
        "classes": list(verdict.rows.classes),
        "too_rare_to_judge": [verdict.rows.classes[at] for at in sorted(set(verdict.rows.labels[verdict.too_rare]))],
        "transition_matrix": estimate.transition.tolist() if judged else None,
        "subgroup_alerts": tests[tests["alert"]].drop(columns="alert").to_dict("records"),
        "conflicting_duplicates": int(tables["duplicates"]["set"].nunique()),
        "across_splits": {kind: int(crossing.get(kind, 0)) for kind in _LEAKS},
    }


def words(facts: dict[str, Any], tables: dict[str, pd.DataFrame], by: list[str], notes: list[str]) -> Section:
    section = Section("Findings", text=notes)
    if facts["judgeable"]:
        section.findings += [*_noise(facts, tables["confusions"]), *_groups(facts, tables["subgroups"], by)]
    else:
        section.warnings.append(
            f"The images predict these labels too poorly to judge them (held-out AUC {facts['held_out_auc']:.2f}), so "
            "nothing is flagged and no noise rate is given. The labels may be very noisy, or the classes too subtle "
            "for the encoder or for so few images. The order is only a hint; `lnrobust blind` measures the labels' "
            "accuracy with readers."
        )
    if rare := facts["too_rare_to_judge"]:
        section.warnings.append(
            f"Not judged, as each has under {FEWEST_TO_JUDGE} images or patients: {listed(rare)}. Read those by eye."
        )
    if count := facts["conflicting_duplicates"]:
        section.findings.append(f"Labels conflict within {counted(count, 'set')} of duplicates or near-duplicates.")
    across = [counted(n, _LEAKS[kind], _LEAK_PLURALS.get(kind)) for kind, n in facts["across_splits"].items() if n]
    if across:
        section.findings.append(
            f"On more than one side of the given split, which flatters scores: {'; '.join(across)}."
        )
    captions = {
        "confusions": "Expected images of each true class under another label.",
        "subgroups": "P(label | truly another class, group), with simultaneous 95% intervals and Holm's p-values.",
        "duplicates": "Copies of one image with different labels.",
        "leaks": "Images and units on more than one side of the split.",
    }
    section.items += [Table(name, captions[name], frame) for name, frame in tables.items() if len(frame)]
    return section


def _noise(facts: dict[str, Any], confusions: pd.DataFrame) -> Iterator[str]:
    yield (
        f"About {facts['estimated_noise_rate']:.1%} of the {facts['images']:,} labels are wrong, going by the images. "
        f"{counted(facts['flagged'], 'is', 'are')} flagged to be read again."
    )
    if facts["images"] < _SMALL_SET:
        yield "With so few images that rate is rough: classes that merely look alike can add ten points or more to it."
    largest = confusions.head(3).itertuples()
    if pairs := [f"{row.true_class} labelled {row.given_label} (about {row.images:,})" for row in largest]:
        yield f"The commonest confusions are {listed(pairs)}."


def _groups(facts: dict[str, Any], tests: pd.DataFrame, by: list[str]) -> Iterator[str]:
    for alert in facts["subgroup_alerts"]:
        yield (
            f"Look into {alert['attribute']} = {alert['group']}: {alert['estimated_rate']:.0%} ({alert['low']:.0%} to "
            f"{alert['high']:.0%}) of its images of other classes are labelled {alert['label']}, against "
            f"{alert['rate_elsewhere']:.0%} in the other groups (p = {p_text(alert['p_value'])}). This is no proof of "
            "tampering: harder cases or another scanner can look the same."
        )
    for name in by:
        own = tests[tests["attribute"] == name]
        if own.empty:
            yield f"{name} was not tested: no group has {FEWEST_UNITS} patients, with as many outside it."
        elif not own["alert"].any():
            yield f"No group by {name} shows excess mislabelling, in {counted(len(own), 'test')}."

"""Whether one noise model hurts more than another at the same nominal rate."""

import itertools
from functools import partial

import pandas as pd

from lnrobust.analysis import plots
from lnrobust.analysis.document import Plot, Section, Table
from lnrobust.analysis.results import Results, matched, percent
from lnrobust.analysis.sections.common import bounds, interval_note, verdict

_MOST_NOISE_MODELS = 4


def section(results: Results, looks: plots.Looks) -> Section | None:
    cells = results.noisy[results.noisy["arm"] == results.reference].dropna(subset="rate")
    by_noise = dict(iter(cells.groupby("noise", sort=False)))
    if len(by_noise) > _MOST_NOISE_MODELS:
        return None
    rows, points, sentences = [], [], []
    for b, a in itertools.combinations(by_noise, 2):
        first, second = matched(by_noise[a], by_noise[b], ["rate", "seed"])
        if first.empty:
            continue
        rates = {percent(rate): (first["rate"] == rate).to_numpy() for rate in sorted(first["rate"].unique())}
        for name, chosen in (rates | {"all": first["rate"].notna().to_numpy()}).items():
            gap = results.interval(first[chosen], second[chosen])
            rows.append({"A": a, "B": b, "rate": name, "n": int(chosen.sum()), "A − B": gap.estimate} | bounds(gap))
        sentences.append(f"{a} minus {b} is {gap:+}{verdict(gap)}")
        scores = {"x": second["balanced_accuracy"].to_numpy(), "y": first["balanced_accuracy"].to_numpy()}
        points.append(
            pd.DataFrame(scores | {"series": first["rate"].map(percent).to_numpy(), "panel": [(b, a)] * len(first)})
        )
    if not rows:
        return None
    arm = results.reference
    draw = partial(plots.scatter, pd.concat(points), plots.graded(map(percent, sorted(cells["rate"]))))
    note = "Below the diagonal, the noise model on the vertical axis did more harm."
    summary = f"For {arm} at matched rates, {'; '.join(sentences)}."
    return Section(
        "Noise models at matched rates",
        findings=[summary] if len(sentences) == 1 else [],
        text=[] if len(sentences) == 1 else [summary],
        items=[
            Plot("matched-rates", f"Balanced accuracy of {arm}; each point is one seed at one rate. {note}", draw),
            Table(
                "matched-rates",
                f"Gaps in the balanced accuracy of {arm}, over n pairs of cells. {interval_note(cells)}",
                pd.DataFrame(rows),
            ),
        ],
    )

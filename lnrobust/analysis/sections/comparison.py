"""Balanced accuracy of each arm: overall, against the rate, and at the designated endpoint."""

import itertools
from functools import partial

import pandas as pd

from lnrobust.analysis import plots
from lnrobust.analysis.document import Plot, Section, Table, listed
from lnrobust.analysis.naming import varying
from lnrobust.analysis.results import Results, complete_blocks, contenders, is_control, matched
from lnrobust.analysis.sections.common import at_endpoint, bounds, interval_note, mean_points, verdict, with_clean
from lnrobust.text import counted

SCORE = "balanced_accuracy"
_MOST_NOISE_COLUMNS = 5


def section(results: Results, looks: plots.Looks) -> Section:
    section = Section("Balanced accuracy", findings=[*_findings(results), *_gains_over_controls(results)])
    if len(results.noisy.dropna(subset="rate")):
        section.items.append(_rate_plot(results, looks))
    section.items.append(overall_table(results))
    _add_endpoint(section, results)
    scores = [SCORE, "accuracy", "auc", "macro_f1", "balanced_accuracy_unseen_units"]
    by_setting = results.done.groupby(["noise", "rate", "reduction", "arm"], sort=False, dropna=False).agg(
        n=(SCORE, "size"),
        **{"realised rate": ("realised_rate", "mean"), "balanced accuracy": (SCORE, "mean"), "SD": (SCORE, "std")},
        **{name.replace("_", " "): (name, "mean") for name in scores[1:] if name in results.done},
        **{"single-class models": ("single_class", "sum")},
    )
    frame = by_setting.reset_index().rename(columns={"arm": results.arm_kind, "auc": "AUC", "macro f1": "macro F1"})
    frame = frame if frame["reduction"].any() else frame.drop(columns="reduction")
    section.items.append(Table("settings", "Test scores in each setting: means over n seeds.", frame))
    return section


def overall_table(results: Results) -> Table:
    pooled, shared = results.pooled, results.shared
    # Each network is set against its own clean score; one that a strategy brings has only the reference's.
    strategy = results.done.loc[results.done["arm"] == results.reference, "strategy"].iloc[0]
    clean = results.clean[results.clean["strategy"] == strategy]
    by_network = clean.groupby("network")[SCORE].mean()
    noises = pooled["noise"].unique() if 1 < pooled["noise"].nunique() <= _MOST_NOISE_COLUMNS else []
    rows = []
    for arm, own in pooled.groupby("arm", sort=False):
        row = {results.arm_kind: arm, "n": len(own), "mean": own[SCORE].mean(), "SD": own[SCORE].std()}
        row |= bounds(results.interval(own)) | {
            f"{noise} ": own[own["noise"] == noise][SCORE].mean() for noise in noises
        }
        if len(results.noisy) and len(clean):
            row["clean"] = results.clean[results.clean["arm"] == arm][SCORE].mean()
            row["degradation"] = by_network.get(own["network"].iloc[0], clean[SCORE].mean()) - row["mean"]
        if len(shared) < len(contenders(pooled)):
            row |= {"n shared": (shared["arm"] == arm).sum(), "shared mean": shared[shared["arm"] == arm][SCORE].mean()}
        if pooled["single_class"].any():
            row["single-class models"] = own["single_class"].sum()
        rows.append(row)
    frame = pd.DataFrame(rows)
    frame = frame.sort_values("shared mean" if "shared mean" in frame else "mean", ascending=False, kind="stable")
    ceilings = frame[results.arm_kind].isin(pooled.loc[pooled["ceiling"], "arm"])
    frame = pd.concat([frame[~ceilings], frame[ceilings]])
    caption = (
        f"Test balanced accuracy over n {'noisy' if len(results.noisy) else 'clean'} settings, with the sample SD. "
    )
    caption += interval_note(pooled)
    if "degradation" in frame:
        level = f"({clean[SCORE].mean():.3f}, n = {len(clean)})" if len(by_network) == 1 else "on the same network"
        caption += f" Degradation is the clean mean of {strategy} {level} minus the mean."
    if ceilings.any():
        caption += " A ceiling was told which labels are wrong, so it stands last and is not ranked."
    if "shared mean" in frame:
        caption += " Not all have finished the same settings, so compare the shared means."
    return Table("comparison", caption, frame)


def _findings(results: Results) -> list[str]:
    shared = results.shared
    if shared.empty:
        return [f"No setting has been finished by every {results.arm_kind}, so their means cannot be compared."]
    cells = dict(iter(shared.groupby("arm", sort=False)))
    means = pd.Series({arm: own[SCORE].mean() for arm, own in cells.items()}).round(12)
    means = means.sort_values(ascending=False, kind="stable")
    best, over = means.index[0], f"Over {results.pooled_noun(shared['block'].nunique())}"
    leaders = means.index[means == means.iloc[0]]
    chance = f"chance is {1 / len(set(results.true_labels.tolist())):.3f}"
    if len(means) == 1:
        findings = [f"{over}, {best} has a mean balanced accuracy of {results.interval(cells[best])}; {chance}."]
    elif len(leaders) > 1:
        findings = [
            f"{over}, {listed(leaders)} tie for the highest mean balanced accuracy, {means[best]:.3f}; {chance}."
        ]
    else:
        lead = results.interval(cells[best], cells[means.index[1]])
        findings = [
            f"{over}, {best} has the highest mean balanced accuracy, {means[best]:.3f}; {chance}. "
            f"It leads {means.index[1]} by {lead}{verdict(lead)}."
        ]
    own = results.grid[results.grid["arm"] == results.reference]
    noisy, clean = matched(own[own["rate"] != 0], own[own["rate"] == 0], ["seed"])
    if len(noisy):
        findings.append(
            f"On average the noise changes the balanced accuracy of {results.reference} by "
            f"{results.interval(noisy, clean):+}, from {clean[SCORE].mean():.3f} on clean labels."
        )
    return findings


def _gains_over_controls(results: Results) -> list[str]:
    """Say how much of `robust`'s score is due to noise handling, wherever its fair control was run."""
    arms = dict(iter(results.pooled.groupby("arm", sort=False)))
    picks = {arm: results.places[own.index[0]].cell.strategy for arm, own in arms.items()}
    findings = []
    for arm, control in itertools.permutations(arms, 2):
        alike = picks[arm].name == "robust" and varying([picks[arm].options, picks[control].options]) == ["correction"]
        if alike and is_control(picks[control]):
            first, second = matched(arms[arm], arms[control], ["block"])
            if len(first):
                gain = results.interval(first, second)
                findings.append(f"Noise handling alone: {arm} minus its fair control is {gain:+}{verdict(gain)}.")
    return findings


def _rate_plot(results: Results, looks: plots.Looks) -> Plot:
    cells = with_clean(results)
    clean = results.clean[results.clean["arm"] == results.reference][SCORE]
    level = (f"{results.reference}, clean", clean.mean()) if len(clean) else None
    if len(results.arms) == 1 and cells["noise"].nunique() > 1:
        points, looks = mean_points(cells, SCORE, panel="arm", series="noise"), plots.graded(cells["noise"])
    else:
        points = mean_points(cells, SCORE, panel="noise", series="arm")
    seeds = cells["seed"].nunique()
    bars = f"means ± standard errors over up to {seeds} seeds" if seeds > 1 else "one seed, so no error bars"
    draw = partial(plots.lines, points, looks, "Nominal noise rate", "Balanced accuracy", level=level)
    return Plot("balanced-accuracy", f"Test balanced accuracy against the noise rate: {bars}.", draw)


def _add_endpoint(section: Section, results: Results) -> None:
    if (cells := at_endpoint(results)) is None:
        return
    if (cells := complete_blocks(contenders(cells))).empty:
        section.text.append("The designated endpoint does not name exactly one setting with finished cells.")
        return
    rows = [
        {results.arm_kind: arm, "n": len(own), "mean": own[SCORE].mean(), "SD": own[SCORE].std()}
        | bounds(results.interval(own))
        for arm, own in cells.groupby("arm", sort=False)
    ]
    frame, where = pd.DataFrame(rows).sort_values("mean", ascending=False, kind="stable"), cells["condition"].iloc[0]
    scores = listed(f"{arm} scores {mean:.3f}" for arm, mean in frame[[results.arm_kind, "mean"]].to_numpy()[:3])
    section.findings.append(
        f"At the designated endpoint, {where}, {scores} ({counted(cells['seed'].nunique(), 'seed')})."
    )
    caption = f"Balanced accuracy at the designated endpoint, {where}, over n seeds. {interval_note(cells)}"
    section.items.append(Table("endpoint", caption, frame))

"""What happens to each class: its recall, what it is mistaken for, and how often its labels were flipped."""

from functools import partial

import numpy as np
import pandas as pd

from lnrobust import metrics
from lnrobust.analysis import plots
from lnrobust.analysis.document import Plot, Section, Table, listed
from lnrobust.analysis.results import Results

_NEGLECTED = 0.05
_MOST_CONFUSION_PANELS = 12
CLASS_SCORES = {"precision": metrics.precisions, "recall": metrics.recalls, "F1": metrics.f1_scores}


def section(results: Results, looks: plots.Looks) -> Section:
    classes, section = list(results.classes), Section("Classes")
    cells = results.shared if len(results.shared) else results.pooled
    confusions = {arm: results.confusions(own) for arm, own in cells.groupby("arm", sort=False)}
    settings = results.pooled_noun(cells["block"].nunique())

    shown = dict(list(confusions.items())[:_MOST_CONFUSION_PANELS])
    maps = {
        arm: pd.DataFrame(metrics.ratio(each.sum(0), each.sum((0, 2))[:, None]), classes, classes)
        for arm, each in shown.items()
    }
    draw = partial(plots.heat_maps, maps, "Predicted class", "True class", "Share of the true class", columns=3)
    caption = f"Confusion matrices on the test split, pooled over {settings}; the diagonal is each class's recall."
    caption += "" if len(shown) == len(confusions) else f" Only the first {len(shown)} are drawn."
    section.items.append(Plot("confusion", caption, draw))

    support = np.bincount(results.true_labels, minlength=len(classes))
    frame = pd.concat(
        pd.DataFrame({results.arm_kind: arm, "class": classes, "test images": support, "n": len(each)}).assign(
            **{name: score(each).mean(0) for name, score in CLASS_SCORES.items()}
        )
        for arm, each in confusions.items()
    )
    section.items.append(Table("classes", "Scores by class: means over n settings.", frame))
    best = frame.groupby("class", sort=False)["recall"].max()
    if len(neglected := best[best < _NEGLECTED]):
        section.findings.append(
            f"Mean recall stays under {_NEGLECTED} for {listed(neglected.index)}, whatever is trained."
        )
    if len(results.noisy):
        _add_realised_rates(section, results)
    return section


def _add_realised_rates(section: Section, results: Results) -> None:
    blocks = results.noisy.drop_duplicates("block").set_index("block")
    by_class = results.class_rates.loc[blocks.index].groupby(blocks["condition"], sort=False).mean()
    overall = blocks.groupby("condition", sort=False)["realised_rate"].agg(n="size", overall="mean")
    frame = overall.join(by_class.add_prefix("class ")).reset_index(names="setting")
    caption = "The share of each true class's training labels that was flipped"
    section.items.append(Table("realised-rates", f"{caption}: means over n seeds.", frame))

"""The report on one or more studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lnrobust.analysis import plots
from lnrobust.analysis.document import Chapter, Section, Table
from lnrobust.analysis.output import files
from lnrobust.analysis.reading import load_results
from lnrobust.analysis.results import DETECTION_SCORES, Results
from lnrobust.analysis.sections import sections_of, variants
from lnrobust.analysis.survey import COLUMNS, cell_frame, survey
from lnrobust.folders import write_folder
from lnrobust.text import counted, slug, to_csv
from lnrobust.tracking import StoreRefusal, StudyLog

_FIRST = ["noise", "rate", "seed", "network"]
_RESULTS = [*_FIRST, "strategy", "balanced_accuracy", "accuracy", "auc", "realised_rate", "seconds", "run_id"]
_DETECTORS = [*_FIRST, "detector", *DETECTION_SCORES, "study", "variant", "reduction"]


@dataclass(frozen=True)
class Report:
    """A report that was written to `page` and the files beside it."""

    page: Path
    findings: list[str]
    warnings: list[str]
    results: pd.DataFrame  # results.csv: a row per finished cell
    detectors: pd.DataFrame  # detectors.csv: a row per setting and detector
    tables: dict[str, pd.DataFrame]  # by their names under `tables/`
    comparisons: dict[str, pd.DataFrame]  # each variant's main table, as text


def write_report(logs: Sequence[StudyLog], out: Path | None) -> Report:
    """Write the report to `out`, and log its page to the study, or to each of the studies that it compares."""
    title = ", ".join(log.name for log in logs)
    found, remarks = _read(logs)
    chapters = _chapters(found)
    results = _results_frame(found)
    detectors = pd.concat([pd.DataFrame(columns=_DETECTORS), *(each.detectors[_DETECTORS] for each in found)])
    detectors = detectors.infer_objects().reset_index(drop=True)

    contents = files.render(title, chapters, remarks)
    folder = (out or Path("reports", slug("_".join(log.name for log in logs)))).absolute()
    write_folder(
        folder, contents | {"results.csv": to_csv(results).encode(), "detectors.csv": to_csv(detectors).encode()}
    )
    for log in logs if found else ():
        try:
            log.log_overview_file(
                files.PAGE if len(logs) == 1 else f"comparisons/{slug(title)}.html", contents[files.PAGE]
            )
        except StoreRefusal:
            remarks.append(f"The page could not be logged to {log.name}; you may lack the right to write there.")

    def gather(kind: str) -> list[str]:
        return [
            f"{chapter.title}: {sentence}" if len(chapters) > 1 else sentence
            for chapter in chapters
            for section in chapter.sections
            for sentence in getattr(section, kind)
        ]

    return Report(
        page=folder / files.PAGE,
        findings=gather("findings"),
        warnings=gather("warnings") + remarks,
        results=results,
        detectors=detectors,
        tables={name: item.frame for name, item in files.items_of(chapters) if isinstance(item, Table)},
        comparisons={
            chapter.title: item.as_text()
            for chapter in chapters
            for _, item in files.items_of([chapter])
            if isinstance(item, Table) and item.name == "comparison"
        },
    )


def _read(logs: Sequence[StudyLog]) -> tuple[list[Results], list[str]]:
    found, remarks = [], []
    for log in logs:
        study = survey(log)
        for _, cells in cell_frame(study.places).groupby("variant", sort=False):
            found.append(load_results(log, study, [study.places[row] for row in cells.index], cells))
        if not study.places:
            remarks.append(f"{log.name} has no cells.")
        if study.superseded:
            remarks.append(
                f"{log.name}: {counted(study.superseded, 'superseded run')} left out (rerun, or edited code)."
            )
    return found, remarks


def _chapters(found: Sequence[Results]) -> list[Chapter]:
    looks = plots.distinct(arm for results in found for arm in results.cells["arm"])
    if not found:
        return [Chapter("", "", [Section("Cells and settings", findings=["There is nothing to report yet."])])]
    if len(found) == 1:
        return [Chapter(found[0].name, "", sections_of(found[0], looks))]
    own = [Chapter(results.name, slug(results.name), sections_of(results, looks)) for results in found]
    return [Chapter("Overview", "", [variants.section(found, looks)]), *own]


def _results_frame(found: Sequence[Results]) -> pd.DataFrame:
    frame = pd.concat([each.done for each in found], ignore_index=True) if found else pd.DataFrame(columns=COLUMNS)
    internal = {"status", "cause", "arm", "condition", "block", "brings_network", "ceiling"}
    return frame[[*_RESULTS, *(name for name in frame if name not in internal and name not in _RESULTS)]]

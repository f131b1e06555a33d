"""The report's sections. Each looks at a variant's axes and returns nothing where it has nothing to say."""

from collections.abc import Callable

from lnrobust.analysis.document import Section
from lnrobust.analysis.plots import Looks
from lnrobust.analysis.results import Results
from lnrobust.analysis.sections import (
    classes,
    comparison,
    compute,
    coverage,
    detectors,
    dose_response,
    groups,
    noise_models,
    noise_options,
    ranks,
    reduction,
)

SECTIONS: tuple[Callable[[Results, Looks], Section | None], ...] = (
    comparison.section,
    dose_response.section,
    noise_options.section,
    reduction.section,
    groups.section,
    ranks.section,
    noise_models.section,
    classes.section,
    detectors.section,
    compute.section,
)


def sections_of(results: Results, looks: Looks) -> list[Section]:
    found = [build(results, looks) for build in SECTIONS] if len(results.done) else []
    return [*filter(None, found), coverage.section(results)]

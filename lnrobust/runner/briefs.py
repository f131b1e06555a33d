"""Writing a setting's jobs, from what training may see."""

from collections.abc import Iterable

from lnrobust.data import Images
from lnrobust.detection import Evidence
from lnrobust.runner.jobs import Prepare, Train
from lnrobust.runner.labels import Given
from lnrobust.runner.plan import Cell, Setting
from lnrobust.study import stream_seed
from lnrobust.training.fit import Seeds


def preparation(setting: Setting, cells: Iterable[Cell], given: Given) -> Prepare:
    of_strategies = frozenset().union(*(cell.strategy.needs for cell in cells))
    needs = of_strategies.union(*(entry.needs for entry in setting.detectors.values()))
    return Prepare(
        given.images,
        given.evidence.only(needs),
        needs,
        of_strategies,
        setting.network.spec,
        setting.recipe,
        stream_seed(setting.seed, "warmup"),
        {key: entry.spec for key, entry in setting.detectors.items()},
    )


def training(setting: Setting, cell: Cell, given: Given, evidence: Evidence, to_predict: Images) -> Train:
    return Train(
        cell.info.key,
        cell.strategy.spec,
        cell.network.spec,
        cell.recipe,
        given.images,
        evidence.only(cell.strategy.needs),
        given.validation[cell.recipe.validation],
        to_predict,
        Seeds(stream_seed(setting.seed, "init"), stream_seed(setting.seed, "order")),
        cell.card,
    )

"""Driving a plan to its end: claiming settings, feeding the pool, and logging each cell as it ends."""

from collections import deque
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, replace
from functools import partial

from filelock import BaseFileLock, Timeout

from lnrobust.console import Advance, Messages
from lnrobust.data import Dataset
from lnrobust.runner.jobs import Prepare, Prepared, Train, Trained
from lnrobust.runner.labels import corrupt, unflipped
from lnrobust.runner.plan import Cell, Setting
from lnrobust.runner.pool import Failure, Pool
from lnrobust.runner.scoring import Scorer, cell_name, unscored_record
from lnrobust.study import stream_seed
from lnrobust.tracking import DetectorRecord, RunRecord, StoredRun, StudyLog
from lnrobust.training.fit import Seeds


@dataclass(frozen=True)
class Remaining:
    """What is left of one setting."""

    setting: Setting
    cells: list[Cell]
    undetected: list[StoredRun]  # finished runs that lack a detector's scores

    def __bool__(self) -> bool:
        return bool(self.cells or self.undetected)

    def less(self, finished: dict[str, StoredRun]) -> "Remaining":
        """Take away what these runs have done."""
        runs = [finished.get(run.cell.key, run) for run in self.undetected]
        runs += [finished[cell.info.key] for cell in self.cells if cell.info.key in finished]
        return Remaining(
            self.setting,
            [cell for cell in self.cells if cell.info.key not in finished],
            [run for run in runs if not all(map(run.has_scores, self.setting.detectors))],
        )


def finished_runs(runs: Iterable[StoredRun], replaced: Set[str]) -> dict[str, StoredRun]:
    """Map each key to its newest finished run, leaving out the ids in `replaced`."""
    return {run.cell.key: run for run in runs if run.finished and run.id not in replaced}


def remaining(setting: Setting, finished: dict[str, StoredRun]) -> Remaining:
    cells = {cell.info.key: cell for cell in setting.cells}
    return Remaining(setting, sorted(cells.values(), key=lambda cell: -cell.cost), []).less(finished)


def run_grid(
    work: Collection[Remaining], dataset: Dataset, log: StudyLog, pool: Pool, replaced: Set[str], messages: Messages
) -> None:
    """Do the work, sharing it with any other command on the same study."""
    cells = [cell for left in work for cell in left.cells]
    waiting = deque(work)
    claims: list[BaseFileLock] = []
    with messages.progress(len(cells), sum(cell.cost for cell in cells)) as advance:
        try:
            while waiting or not pool.idle:
                for _ in range(len(waiting)):
                    if not pool.hungry:
                        break
                    left = waiting.popleft()
                    claim = log.lock(left.setting.group)
                    try:
                        claim.acquire(blocking=False)
                    except Timeout:
                        waiting.append(left)
                        continue
                    claims = [*(held for held in claims if held.is_locked), claim]
                    _SettingRun(left, dataset, log, pool, claim, advance).start(replaced)
                if waiting or not pool.idle:
                    pool.step(timeout=0.5)
        finally:
            for claim in claims:
                claim.release()


class _SettingRun:
    """One claimed setting: its warm-up and detectors first, then its cells. The claim ends with the last one."""

    def __init__(
        self, left: Remaining, dataset: Dataset, log: StudyLog, pool: Pool, claim: BaseFileLock, advance: Advance
    ) -> None:
        self._left, self._setting, self._dataset = left, left.setting, dataset
        self._log, self._pool, self._claim, self._advance = log, pool, claim, advance
        self._detectors: tuple[DetectorRecord, ...] = ()

    def start(self, replaced: Set[str]) -> None:
        setting = self._setting
        # Look again under the claim: another command may have done some of it since the plan was made.
        self._stored = self._log.runs(setting.group)
        planned = self._left
        self._left = planned.less(finished_runs(self._stored, replaced))
        self._open = {cell.info.key for cell in self._left.cells}
        for cell in planned.cells:
            if cell.info.key not in self._open:
                self._advance(cell.cost, f"{cell_name(setting, cell)}: already done")
        if not self._left:
            self._claim.release()
            return
        try:
            self._given, self._mask = corrupt(self._dataset, setting)
        except Exception as error:
            self._prepared(Failure.of(error, "in the noise model: "))
            return
        self._scorer = Scorer(self._dataset, setting, self._mask)
        of_strategies = frozenset().union(*(cell.strategy.needs for cell in self._left.cells))
        needs = of_strategies.union(*(entry.needs for entry in setting.detectors.values()))
        if not needs and not setting.detectors:
            self._prepared(Prepared(self._given.evidence))
            return
        job = Prepare(
            self._given.images,
            self._given.evidence.only(needs),
            needs,
            of_strategies,
            setting.network.spec,
            setting.recipe,
            stream_seed(setting.seed, "warmup"),
            {key: entry.spec for key, entry in setting.detectors.items()},
        )
        self._pool.submit(job, self._prepared)

    def _prepared(self, prepared: Prepared | Failure) -> None:
        scores = dict.fromkeys(self._setting.detectors, prepared) if isinstance(prepared, Failure) else prepared.scores
        self._detectors = tuple(
            DetectorRecord(key, cause=f"detector {self._setting.detectors[key].title}: {each.cause}")
            if isinstance(each, Failure)
            else self._scorer.detector(key, each)
            for key, each in scores.items()
        )
        for cell in self._left.cells:
            self._train(cell, prepared)
        for run in self._left.undetected:
            self._log.add_detectors(run, (each for each in self._detectors if not run.has_scores(each.key)))
        if not self._open:
            self._claim.release()

    def _train(self, cell: Cell, prepared: Prepared | Failure) -> None:
        if isinstance(prepared, Failure):
            self._trained(cell, 0, prepared)
            return
        warmup = prepared.cost(cell.strategy.needs)
        if isinstance(warmup, Failure):
            self._trained(cell, 0, warmup)
            return
        setting, images, evidence = self._setting, self._given.images, prepared.evidence.only(cell.strategy.needs)
        if cell.strategy.spec.component.clean_rows_only:
            images, evidence = unflipped(self._given, self._mask)
        job = Train(
            cell.info.key,
            cell.strategy.spec,
            cell.network.spec,
            cell.recipe,
            images,
            evidence,
            self._given.validation[cell.recipe.validation],
            self._dataset.test.images,
            Seeds(stream_seed(setting.seed, "init"), stream_seed(setting.seed, "order")),
            cell.card,
        )
        self._pool.submit(job, partial(self._trained, cell, warmup))

    def _trained(self, cell: Cell, warmup_seconds: float, result: Trained | Failure) -> None:
        record: RunRecord
        if isinstance(result, Failure):
            record, outcome = unscored_record(self._dataset, self._setting, cell, result), f"FAILED: {result.cause}"
        else:
            record = replace(self._scorer.cell(cell, result, warmup_seconds), detectors=self._detectors)
            outcome = f"balanced accuracy {record.metrics['balanced_accuracy']:.3f} in {result.seconds:.1f} s"
        earlier_tries = [run for run in self._stored if run.cell.key == cell.info.key and not run.finished]
        self._log.log_cell(record, self._setting.group, earlier_tries)
        self._advance(cell.cost, f"{record.name}: {outcome}")
        self._open.remove(cell.info.key)
        if not self._open:
            self._claim.release()

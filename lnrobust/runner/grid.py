"""Driving a plan to its end: claiming settings, feeding the pool, and logging each cell as it ends."""

from collections import deque
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, replace
from functools import partial

from filelock import BaseFileLock, Timeout

from lnrobust.console import Advance, Messages
from lnrobust.data import Dataset
from lnrobust.runner.briefs import preparation, training
from lnrobust.runner.jobs import Prepared, Trained
from lnrobust.runner.labels import corrupt, unflipped
from lnrobust.runner.plan import Cell, Setting
from lnrobust.runner.pool import Pool
from lnrobust.runner.scoring import Scorer, cell_name, unscored_record
from lnrobust.runner.work import Failure
from lnrobust.tracking import DetectorRecord, Outbox, StoredRun, StudyLog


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
    work: Collection[Remaining], dataset: Dataset, outbox: Outbox, pool: Pool, replaced: Set[str], messages: Messages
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
                    claim = outbox.log.lock(left.setting.group)
                    try:
                        claim.acquire(blocking=False)
                    except Timeout:
                        waiting.append(left)
                        continue
                    claims = [*(held for held in claims if held.is_locked), claim]
                    _SettingRun(left, dataset, outbox, pool, claim, advance).start(replaced)
                if waiting or not pool.idle:
                    pool.step()
                    outbox.flush()
        finally:
            for claim in claims:
                claim.release()


class _SettingRun:
    """One claimed setting: its warm-up and detectors first, then its cells. The claim ends with the last one."""

    def __init__(
        self, left: Remaining, dataset: Dataset, outbox: Outbox, pool: Pool, claim: BaseFileLock, advance: Advance
    ) -> None:
        self._left, self._setting, self._dataset = left, left.setting, dataset
        self._outbox, self._pool, self._claim, self._advance = outbox, pool, claim, advance
        self._detectors: tuple[DetectorRecord, ...] = ()

    def start(self, replaced: Set[str]) -> None:
        setting = self._setting
        # Look again under the claim: another command may have done some of it since the plan was made.
        self._stored = self._outbox.if_reachable(lambda log: log.runs(setting.group)) or []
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
        job = preparation(setting, self._left.cells, self._given)
        if job.needs or job.detectors:
            self._pool.submit(job, self._prepared)
        else:
            self._prepared(Prepared(self._given.evidence))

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
            lacking = [each for each in self._detectors if not run.has_scores(each.key)]
            self._outbox.if_reachable(partial(StudyLog.add_detectors, run=run, detectors=lacking))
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
        given, evidence = self._given, prepared.evidence
        if cell.strategy.spec.component.clean_rows_only:
            given = unflipped(given, self._mask)
            evidence = given.evidence
        job = training(self._setting, cell, given, evidence, self._dataset.test.images)
        self._pool.submit(job, partial(self._trained, cell, warmup))

    def _trained(self, cell: Cell, warmup_seconds: float, result: Trained | Failure) -> None:
        if isinstance(result, Failure):
            record, outcome = unscored_record(self._dataset, self._setting, cell, result), f"FAILED: {result.cause}"
        else:
            record = self._scorer.cell(cell, result, warmup_seconds).with_detectors(self._detectors)
            outcome = f"balanced accuracy {record.metrics['balanced_accuracy']:.3f} in {result.seconds:.1f} s"
        earlier_tries = [run.id for run in self._stored if run.cell.key == cell.info.key and not run.finished]
        self._outbox.send(replace(record, replaces=earlier_tries))
        self._advance(cell.cost, f"{record.name}: {outcome}")
        self._open.remove(cell.info.key)
        if not self._open:
            self._claim.release()

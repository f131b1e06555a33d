"""Running a study from start to end."""

import math
from collections.abc import Collection
from dataclasses import replace

from lnrobust.errors import InputError, unknown
from lnrobust.runner.bench import Bench
from lnrobust.study import CellInfo, StoredPlan, Study
from lnrobust.text import counted
from lnrobust.tracking import StoredRun

_FEW_STEPS = 50  # batch norm's running statistics alone need about as many


def launch(
    study: Study, bench: Bench, *, rerun: Collection[str], dry_run: bool
) -> tuple[tuple[CellInfo, ...], list[StoredRun]]:
    """Return the study's cells, and the stored runs that `rerun` did not replace."""
    store, dataset, pool, messages = bench
    with store.explaining_failures():
        log = store.find(study.name)

    if log is None and not dry_run:
        pool.workers.start(len(study.strategies) * len(study.seeds) * len(study.rates))
    # Lightning takes seconds to import, which the workers now spend on the same thing.
    from lnrobust.runner.fetching import fetch
    from lnrobust.runner.grid import finished_runs, remaining, run_grid
    from lnrobust.runner.plan import plan
    from lnrobust.runner.scoring import describe_test_rows

    settings = plan(study, dataset)
    cells = tuple(cell.info for setting in settings for cell in setting.cells)
    again = _keys_of(rerun, cells)
    with store.explaining_failures():
        outbox = None if dry_run else store.outbox(study.name, messages.say)
        runs = outbox.log.runs() if outbox else log.runs() if log else []
    replaced = {run.id for run in runs if run.cell.key in again}
    replaced |= {run.id for run in runs if study.save_models and run.lacks_model(dataset.classes)}
    finished = finished_runs(runs, replaced)
    work = list(filter(None, (remaining(setting, finished) for setting in settings)))

    done = sum(cell.key in finished for cell in cells)
    messages.say(f"{study.name}: {counted(len(cells), 'cell')}, {len(cells) - done:,} to do, {done:,} done.")
    recipes = (cell.recipe for left in work for cell in left.cells)
    steps = min((each.epochs * math.ceil(len(dataset.train) / each.batch_size) for each in recipes), default=_FEW_STEPS)
    if steps < _FEW_STEPS:
        messages.say(f"Some cells take only {counted(steps, 'step')}, and may stay at chance. Try more `epochs`.")
    if undetected := sum(bool(left.undetected) for left in work):
        messages.say(f"Detectors will be added to the finished cells of {counted(undetected, 'setting')}.")
    if outbox:
        to_do = [replace(left.setting, cells=tuple(left.cells)) for left in work]
        fetch(to_do, (dataset.train, dataset.val, dataset.test), pool.workers, messages.say)
        with store.explaining_failures():
            test_rows = describe_test_rows(dataset)
            outbox.log.log_plan(StoredPlan(cells=cells, report=study.report, notes=dataset.notes, test_rows=test_rows))
            if work:
                messages.say(f"Training with {pool.workers}; logging to {store.name}.")
                run_grid(work, dataset, outbox, pool, replaced, messages)
                outbox.empty()
                runs = outbox.log.runs()
    return cells, [run for run in runs if run.id not in replaced]


def _keys_of(strategies: Collection[str], cells: Collection[CellInfo]) -> set[str]:
    known = dict.fromkeys(name for cell in cells for name in (cell.strategy.name, cell.strategy.label))
    for name in strategies:
        if name not in known:
            raise InputError(f"--rerun: {unknown('strategy', name, known)}")
    return {cell.key for cell in cells if cell.strategy.name in strategies or cell.strategy.label in strategies}

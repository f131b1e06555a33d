"""Running a study from start to end."""

from collections.abc import Collection

from lnrobust.console import Messages
from lnrobust.data import Dataset
from lnrobust.errors import InputError, unknown
from lnrobust.runner.pool import Pool, default_workers
from lnrobust.study import CellInfo, StoredPlan, Study
from lnrobust.text import counted
from lnrobust.tracking import Store, StoredRun
from lnrobust.training.devices import find_devices


def launch(
    study: Study,
    dataset: Dataset,
    store: Store,
    pool: Pool,
    *,
    workers: int | None,
    device: str,
    rerun: Collection[str],
    dry_run: bool,
    messages: Messages,
) -> tuple[tuple[CellInfo, ...], list[StoredRun]]:
    """Return the study's cells, and the stored runs that `rerun` did not replace."""
    devices = find_devices(device)
    if workers is None:
        height, width, _ = dataset.train.images.shape
        workers = default_workers(devices, max(recipe.threads for recipe in study.training), height * width)
    pool.size(workers, devices)
    with store.explaining_failures():
        log = store.find(study.name)

    if log is None and not dry_run:
        pool.start(min(workers, len(study.strategies) * len(study.seeds) * len(study.rates)))
    # Lightning takes seconds to import, which the workers now spend on the same thing.
    from lnrobust.runner.fetching import fetch
    from lnrobust.runner.grid import finished_runs, remaining, run_grid
    from lnrobust.runner.plan import plan
    from lnrobust.runner.scoring import describe_test_rows

    settings = plan(study, dataset)
    cells = tuple(cell.info for setting in settings for cell in setting.cells)
    runs = log.runs() if log else []
    again = _keys_of(rerun, cells)
    replaced = {run.id for run in runs if run.cell.key in again}
    replaced |= {run.id for run in runs if study.save_models and run.lacks_model(dataset.classes)}
    finished = finished_runs(runs, replaced)
    work = list(filter(None, (remaining(setting, finished) for setting in settings)))

    done = sum(cell.key in finished for cell in cells)
    messages.say(f"{study.name}: {counted(len(cells), 'cell')}, {len(cells) - done:,} to do, {done:,} done.")
    if undetected := sum(bool(left.undetected) for left in work):
        messages.say(f"Detectors will be added to the finished cells of {counted(undetected, 'setting')}.")
    if not dry_run:
        fetch(work, dataset, devices[0], messages.say)
        with store.explaining_failures():
            log = store.create(study.name)
            test_rows = describe_test_rows(dataset)
            log.log_plan(StoredPlan(cells=cells, report=study.report, notes=dataset.notes, test_rows=test_rows))
            if work:
                where = counted(workers, "worker") if workers else "this process"
                messages.say(f"Training with {where} on {', '.join(devices)}; logging to {store.name}.")
                run_grid(work, dataset, log, pool, replaced, messages)
                runs = log.runs()
    return cells, [run for run in runs if run.id not in replaced]


def _keys_of(strategies: Collection[str], cells: Collection[CellInfo]) -> set[str]:
    known = dict.fromkeys(name for cell in cells for name in (cell.strategy.name, cell.strategy.label))
    for name in strategies:
        if name not in known:
            raise InputError(f"--rerun: {unknown('strategy', name, known)}")
    return {cell.key for cell in cells if cell.strategy.name in strategies or cell.strategy.label in strategies}

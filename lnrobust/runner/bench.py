"""What `run` and `tune` both start from: a store that answers, the data, and workers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lnrobust.console import Messages
from lnrobust.errors import InputError
from lnrobust.runner.local import Processes, ThisProcess
from lnrobust.runner.pool import Pool, Workers
from lnrobust.study import Study, importable

if TYPE_CHECKING:
    from lnrobust.data import Dataset
    from lnrobust.tracking import Store


class Bench(NamedTuple):
    store: "Store"
    dataset: "Dataset"
    pool: Pool
    messages: Messages


def choose_workers(count: int | None, scheduler: str | None, device: str, messages: Messages) -> Workers:
    if count is not None and count < 0:
        raise InputError(f"workers is {count}; give 0 to train in this process, or more.")
    if scheduler is None:
        return ThisProcess(device) if count == 0 else Processes(count, device)
    if count is not None:
        raise InputError("a scheduler brings its own workers. Give --workers or --scheduler, not both.")
    from lnrobust.runner.cluster import Cluster

    return Cluster(scheduler, device, messages.say)


@contextmanager
def set_up(
    study: Study,
    arrays: Mapping[str, Any] | None,
    folders: Sequence[Path],
    tracking_uri: str | Path | None,
    workers: Workers,
    messages: Messages,
) -> Iterator[Bench]:
    """`folders` may hold the modules that the study names."""
    with importable(folders), Pool(workers) as pool:
        workers.start(1)  # it spends seconds on imports, and so does this process from here on
        from lnrobust.tracking import Store

        store = Store(tracking_uri)
        store.check()
        from lnrobust.data import load

        dataset = load(study.data, arrays)
        for note in dataset.notes:
            messages.say(note)
        height, width, _ = dataset.train.images.shape
        workers.fit(max(recipe.threads for recipe in study.training), height * width)
        yield Bench(store, dataset, pool, messages)

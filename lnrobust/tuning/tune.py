"""Tuning a study from start to end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import Timeout

from lnrobust.analysis.document import listed
from lnrobust.analysis.output.files import render
from lnrobust.analysis.output.pages import PAGE
from lnrobust.errors import InputError
from lnrobust.folders import check_folder, write_folder
from lnrobust.runner.bench import Bench
from lnrobust.runner.fetching import fetch
from lnrobust.study import Study
from lnrobust.text import counted, slug
from lnrobust.tracking import Entry, Outbox
from lnrobust.tuning import page, tuned
from lnrobust.tuning.objective import Objective
from lnrobust.tuning.search import Search
from lnrobust.tuning.space import spaces
from lnrobust.tuning.trials import best


@dataclass(frozen=True)
class Tuning:
    study: Path | None  # ready for `run`; None if no trial was completed
    page: Path
    findings: list[str]
    trials: pd.DataFrame  # a row per trial: `strategy`, `trial`, `state`, `val_balanced_accuracy`, `cause`, its values
    best: dict[str, dict[str, Any]]  # by strategy


def tune(study: Study, original: Mapping[str, Any], bench: Bench, out: Path) -> Tuning:
    """`original` is the study as its user wrote it."""
    store, dataset, pool, messages = bench
    folder = Path("reports", f"{slug(study.name)}-tuning").absolute()
    tuned.check_destination(out)
    check_folder(folder, [PAGE])
    objective, every = Objective(study, dataset, pool), spaces(study)
    searches = {space.label: Search(space, study.tune, objective) for space in every if space.dimensions}
    remedy = "Name something under `tune: {search: …}`, such as `training: {learning_rate: declared}`."
    if not searches:
        raise InputError(f"none of the study's strategies declares an option to search. {remedy}")
    if idle := [space.label for space in every if not space.dimensions]:
        messages.say(f"Nothing is searched for {listed(idle)}. {'' if 'training' in study.tune.search else remedy}")

    with store.explaining_failures():
        outbox = store.outbox(study.name, messages.say)
        try:
            with outbox.log.lock("tuning").acquire(blocking=False):
                _search(list(searches.values()), objective, outbox, bench)
        except Timeout:
            raise InputError(f"another command is tuning {study.name}. Wait for it, or stop it.") from None

        entries = [tuned.tuned_entry(searches[each.label]) if each.dimensions else each.entry for each in every]
        winners = {label: trial for label, each in searches.items() if (trial := best(each.trials.values()))}
        if winners:
            tuned.write_study(original, study, entries, out)
        chapters = [page.chapter(search) for search in searches.values()]
        files = render(f"Tuning of {study.name}", chapters, [])
        write_folder(folder, files)
        for label, trial in winners.items():
            summary = Entry("search", "", metrics={page.SCORE: trial.score}, files={PAGE: files[PAGE]})
            outbox.log.add(searches[label].run_id, summary)

    findings = [
        f"{each.title}: {line}" for each in chapters for part in each.sections for line in part.findings + part.warnings
    ]
    frames = pd.concat({label: page.trial_frame(each) for label, each in searches.items()}, names=["strategy"])
    trials = frames.reset_index("strategy").reset_index(drop=True)
    values = {label: trial.values for label, trial in winners.items()}
    return Tuning(out if winners else None, folder / PAGE, findings, trials, values)


def _search(searches: Sequence[Search], objective: Objective, outbox: Outbox, bench: Bench) -> None:
    pool, messages = bench.pool, bench.messages
    for search in searches:
        search.open(outbox)
    to_do, done = sum(len(each.missing) for each in searches), sum(len(each.trials) for each in searches)
    size = counted(max(len(each.settings) for each in searches), "setting")
    messages.say(f"{outbox.log.name}: {counted(to_do, 'trial')} to do, {done:,} done, each on {size}.")
    if not to_do:
        return
    pool.workers.start(to_do)
    settings = [setting for each in searches for setting in (*each.settings, *each.extremes)]
    fetch(settings, (objective.dataset.train, objective.dataset.val), pool.workers, messages.say)
    messages.say(f"Training with {pool.workers}; logging to {bench.store.name}.")
    with messages.progress(to_do, to_do, "trials") as advance:
        while (open_searches := [each for each in searches if each.missing]) or not pool.idle:
            running = sum(trial.state == "running" for each in searches for trial in each.trials.values())
            # A trial is proposed only when a worker is free for it, so that it learns from as many as it can.
            if open_searches and running < max(1, len(pool.workers.slots())):
                min(open_searches, key=lambda each: len(each.trials)).start_trial(advance)
            else:
                pool.step()
                outbox.flush()
    outbox.empty()

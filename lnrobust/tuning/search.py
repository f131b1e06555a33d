"""One strategy's search: a run in the store, with a nested run for each trial."""

from collections.abc import Sequence
from functools import partial

from lnrobust.console import Advance
from lnrobust.errors import naming
from lnrobust.runner.plan import Setting
from lnrobust.runner.work import Failure
from lnrobust.study import TuneOptions, digest, show
from lnrobust.study.components import with_options
from lnrobust.tracking import Entry, Outbox
from lnrobust.training.classifier import Diverged
from lnrobust.tuning import trials
from lnrobust.tuning.objective import Objective, Outcome
from lnrobust.tuning.space import Space
from lnrobust.tuning.trials import Trial

_SEARCH, _TRIAL_OF, _NUMBER = "lnrobust.search", "lnrobust.trial_of", "lnrobust.trial"
_RECORD = "trial.json"


class Search:
    def __init__(self, space: Space, options: TuneOptions, objective: Objective) -> None:
        """Refuse a space whose ends cannot be trained."""
        self.space, self._options, self._objective = space, options, objective
        self.chance = 1 / len(objective.dataset.classes)
        self.settings = objective.settings(space.entry_at(space.defaults))
        self.extremes: list[Setting] = []  # they tell which weights and embeddings trials may need
        for name, dimension in space.dimensions.items():
            for value in dimension.extremes:
                with naming(f"tune.search: {name} = {show(value)}"):
                    self.extremes += objective.settings(space.entry_at(space.defaults | {name: value}))[:1]
        cells = [setting.cells[0].info.key for setting in self.settings]
        self.key = digest([space.label, cells, space.describe(), options.prune])
        self.trials: dict[int, Trial] = {}
        self._tries: dict[int, list[str]] = {}  # the runs of trials that failed or were cut off

    @property
    def missing(self) -> list[int]:
        return [number for number in range(self._options.trials) if number not in self.trials]

    def open(self, outbox: Outbox) -> None:
        """Find or make its run, and take up the trials that have ended."""
        self._outbox, log = outbox, outbox.log
        params = {f"search.{name}": text for name, text in self.space.describe().items()}
        entry = Entry("search", f"tuning of {self.space.label}", params, tags={_SEARCH: self.key})
        self.run_id = next((run.id for run in log.tagged(_SEARCH, self.key)), None) or log.log(entry)
        for run in log.tagged(_TRIAL_OF, self.key):
            number = int(run.tags[_NUMBER])
            if run.finished:
                self.trials[number] = Trial.model_validate_json(log.read(run, _RECORD))
            else:
                self._tries.setdefault(number, []).append(run.id)

    def start_trial(self, advance: Advance) -> None:
        number, seed = self.missing[0], int(digest([self.key, self.missing[0]])[:8], 16)
        values = trials.propose(self.space, list(self.trials.values()), seed) if number else self.space.defaults
        self.trials[number] = trial = Trial(number=number, values=values)
        try:
            self._go_on(trial, self._objective.settings(self.space.entry_at(values)), advance)
        except Exception as error:  # values that are each valid need not be so together
            self._scored(trial, (), advance, Failure.of(error))

    def _go_on(self, trial: Trial, settings: Sequence[Setting], advance: Advance) -> None:
        setting, floor = settings[len(trial.scores)], tuple[float, ...]()
        if self._options.prune and trial.number:
            epochs = setting.cells[0].recipe.epochs
            floor = trials.floor(self.trials.values(), trial.scores, epochs, last=setting is settings[-1])
        self._objective.score(setting, floor, partial(self._scored, trial, settings, advance))

    def _scored(self, trial: Trial, settings: Sequence[Setting], advance: Advance, outcome: Outcome) -> None:
        if isinstance(outcome, Failure):
            trial.state = "diverged" if outcome.cause.startswith(Diverged.__name__) else "failed"
            trial.cause = outcome.cause
        else:
            score, trained = outcome
            trial.curves.append(trained.curves["val_balanced_accuracy"])
            if trained.given_up:
                trial.state = "pruned"
            else:
                trial.scores.append(score)
                trial.state = "complete" if len(trial.scores) == len(settings) else "running"
        if trial.state == "running":
            self._go_on(trial, settings, advance)
            return
        entry = self._entry(trial, outcome.details if isinstance(outcome, Failure) else "")
        self._outbox.send(entry)
        result = f"validation balanced accuracy {trial.score:.3f}" if trial.state == "complete" else trial.state
        advance(1, f"{entry.name}: {result}" + (f": {entry.cause}" if entry.cause else ""))

    def _entry(self, trial: Trial, traceback: str) -> Entry:
        tags = {_TRIAL_OF: self.key, _NUMBER: str(trial.number), "state": trial.state}
        return Entry(
            "trial",
            f"trial {trial.number} · {with_options(self.space.label, trial.values)}",
            params={name: show(value) for name, value in trial.values.items()},
            metrics={"val_balanced_accuracy": trial.score},
            curves={f"curve/setting {at}": curve for at, curve in enumerate(trial.curves, 1)},
            files={_RECORD: trial.model_dump_json().encode()}
            | ({"traceback.txt": traceback.encode()} if traceback else {}),
            tags=tags | {"mlflow.parentRunId": self.run_id},
            cause=trial.cause if trial.state == "failed" else "",
            replaces=self._tries.get(trial.number, ()),
        )

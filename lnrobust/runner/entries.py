"""Resolving the entries of a study's axes against the data. What does not fit is refused here, before training."""

import json
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from typing import Any, Generic

from lnrobust.data import Dataset
from lnrobust.detection import Need
from lnrobust.errors import InputError, naming
from lnrobust.networks import NETWORKS, Network
from lnrobust.noise import NOISE_MODELS, NoiseModel
from lnrobust.strategies import STRATEGIES
from lnrobust.study import Choice, Pick, Recipe, Registry, Spec, Study, digest
from lnrobust.study.components import C

_LONGEST_SHOWN_OPTION = 600


@dataclass(frozen=True)
class Entry(Generic[C]):
    spec: Spec[C]
    pick: Pick
    changes: dict[str, Any]  # to the recipe
    identity: dict[str, Any]
    needs: Set[Need]
    choice: Choice

    @property
    def title(self) -> str:
        return self.pick.label if self.pick.label != self.pick.name else str(self.spec)


Noise = tuple[Entry[NoiseModel], float | None]  # with its nominal rate, if it has one


def resolve(registry: Registry[C], choice: Choice) -> Entry[C]:
    spec = registry.resolve(choice)
    where = f"{registry.kind} {choice.name}"
    if choice.training and registry not in (NETWORKS, STRATEGIES):
        raise InputError(f"{where}: only a network or a strategy can have its own `training`.")
    if (choice.network or choice.tuned) and registry is not STRATEGIES:
        raise InputError(f"{where}: only a strategy can have `network` or `tuned`.")
    changes = Recipe().updated(choice.training, f"{where}: training").model_dump(include=set(choice.training))
    options = spec.describe() | {f"training.{key}": value for key, value in changes.items()}
    options |= {f"network.{key}": value for key, value in choice.network.items()}
    shown = {key: _short(value) for key, value in options.items()}
    pick = Pick(name=spec.name, label=choice.label or choice.name, options=shown, tuned=choice.tuned)
    return Entry(spec, pick, changes, spec.identity(), frozenset(getattr(spec.build(), "needs", ())), choice)


def _short(value: Any) -> Any:
    """A description lives in a tag of limited length, so a large matrix is known there by its hash."""
    return f"#{digest(value)[:8]}" if len(json.dumps(value)) > _LONGEST_SHOWN_OPTION else value


def resolve_noises(study: Study, dataset: Dataset) -> Iterator[Noise]:
    entries = [_noise(choice, dataset) for choice in study.noise if choice.name != "none"]
    rated = [entry for entry in entries if entry.spec.component.has_rate]
    if (rated and 0 in study.rates) or len(entries) < len(study.noise):
        yield resolve(NOISE_MODELS, Choice.model_validate("none")), 0.0
    yield from ((entry, rate) for entry in rated for rate in study.rates if rate)
    yield from ((entry, None) for entry in entries if not entry.spec.component.has_rate)


def _noise(choice: Choice, dataset: Dataset) -> Entry[NoiseModel]:
    entry = resolve(NOISE_MODELS, choice)
    with naming(f"noise model {choice.name}"):
        fingerprint = entry.spec.build().fingerprint(dataset.train)
    return entry if fingerprint is None else replace(entry, identity=entry.identity | {"reads": digest(fingerprint)})


def resolve_network(choice: Choice, dataset: Dataset) -> Entry[Network]:
    entry = resolve(NETWORKS, choice)
    with naming(f"network {choice.name}"):
        entry.spec.build().check(dataset.train.images.shape, len(dataset.classes))
    return entry

"""A strategy with the network and recipe that it trains under, and what that means for keys and reports."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any, Self

from lnrobust.data import Dataset
from lnrobust.detection import FROM_ENCODER, Need
from lnrobust.errors import InputError, naming
from lnrobust.networks import Network
from lnrobust.runner.entries import Entry, resolve_network
from lnrobust.strategies import Strategy
from lnrobust.study import ORACLE, Choice, Recipe, digest
from lnrobust.study.recipe import SHARED_KEYS
from lnrobust.training.evidence import evidence_identity
from lnrobust.training.model import encoder_of


@dataclass(frozen=True)
class Method:
    strategy: Entry[Strategy]
    network: Entry[Network]
    recipe: Recipe
    identity: dict[str, Any]
    privileges: tuple[str, ...]
    pretraining: tuple[str, ...]
    cost: float  # network-epochs, for ordering the work and reckoning the time left

    @classmethod
    def of(cls, strategy: Entry[Strategy], network: Entry[Network], base: Recipe, dataset: Dataset) -> Self:
        """`network` and `base` are the setting's, which a strategy that brings its own passes over."""
        where, built = f"strategy {strategy.spec.name}", strategy.spec.build()
        if shared := SHARED_KEYS & strategy.changes.keys():
            raise InputError(f"{where}: all strategies share `{min(shared)}`, so set it in the study's `training`.")
        with naming(where):
            built.check(dataset.classes)
        identity = {"strategy": strategy.identity} | evidence_key(strategy.needs, base, dataset)
        if (built.own_network or strategy.choice.network) and strategy.needs & {"probabilities", "margins"}:
            identity["warmup_network"] = network.identity
        if built.own_network:
            network, base = own_setup(strategy, base, dataset)
        if strategy.choice.network:
            changed = network.choice.model_copy(update={"options": network.choice.options | strategy.choice.network})
            with naming(where):  # reports show the change as the strategy's, so that it keeps its place among them
                network = replace(resolve_network(changed, dataset), pick=network.pick)
        recipe = base.updated(strategy.changes, f"{where}: training")
        identity["training"] = {key: value for key, value in recipe.identity().items() if key not in SHARED_KEYS}
        identity["network"] = network.identity
        consults_validation = recipe.consults_validation or built.consults_validation
        tuned_on_clean = strategy.choice.tuned is not None and strategy.choice.tuned.validation == "clean"
        used = {
            "expected rate": "expected_rate" in strategy.needs,
            "clean validation": (consults_validation and recipe.validation == "clean") or tuned_on_clean,
            ORACLE: built.clean_rows_only,
        }
        weights = [network.spec.build().pretraining, recipe.encoder if strategy.needs & FROM_ENCODER else ""]
        pretraining, cost = tuple(dict.fromkeys(filter(None, weights))), recipe.epochs * built.copies
        return cls(strategy, network, recipe, identity, tuple(filter(used.get, used)), pretraining, cost)


def brings_network(strategy: Entry[Strategy]) -> bool:
    return strategy.spec.component.own_network is not None


def own_setup(strategy: Entry[Strategy], base: Recipe, dataset: Dataset) -> tuple[Entry[Network], Recipe]:
    component = strategy.spec.component
    return resolve_network(Choice.model_validate(component.own_network), dataset), base.replaced(component.own_recipe)


def evidence_key(needs: Set[Need], recipe: Recipe, dataset: Dataset) -> dict[str, Any]:
    """What the evidence adds to the key of whoever reads it. Evidence that cannot be had is refused here."""
    identity = evidence_identity(needs, recipe)
    if needs & FROM_ENCODER:
        with naming("training.encoder"):
            encoder_of(recipe).check()
    if "attributes" in needs:
        if dataset.train.attributes.empty:
            raise InputError("a detector asks for clinical attributes, but `data.attributes` names none.")
        identity["attributes"] = digest(dataset.train.attributes.to_numpy(str))
    return identity

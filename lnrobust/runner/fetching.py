"""What is done once before any training: downloading weights, and embedding the images on all cores."""

from collections.abc import Collection, Iterator, Sequence

import torch

from lnrobust.data import Split
from lnrobust.detection import FROM_ENCODER
from lnrobust.networks import Encoder, Network
from lnrobust.networks.weights import Announce
from lnrobust.runner.plan import Setting
from lnrobust.runner.pool import Workers
from lnrobust.training.devices import reproducible
from lnrobust.training.embedding import embedded
from lnrobust.training.model import encoder_of


def fetch(settings: Collection[Setting], splits: Sequence[Split], workers: Workers, announce: Announce) -> None:
    """`splits` start with the training split. Workers on other machines get the weights, and embed for themselves."""
    entries = [each.network for each in settings] + [cell.network for each in settings for cell in each.cells]
    networks = {id(entry): entry.spec for entry in entries}.values()
    uses = dict.fromkeys(use for setting in settings for use in _embedding_uses(setting, splits))
    models: list[Network | Encoder] = [*(network.build() for network in networks), *(encoder for encoder, _, _ in uses)]
    workers.weights = {name: path for model in models for name, path in model.fetch(announce).items()}
    if workers.device:
        device = torch.device(workers.device)
        for encoder, precision, split in uses:
            with reproducible(device, threads=1):
                embedded(split.images, encoder, precision, device)


def _embedding_uses(setting: Setting, splits: Sequence[Split]) -> Iterator[tuple[Encoder, str, Split]]:
    recipe = setting.recipe
    if any(detector.needs & FROM_ENCODER for detector in setting.detectors.values()):
        yield encoder_of(recipe), recipe.precision, splits[0]
    for cell in setting.cells:
        of_evidence = encoder_of(recipe) if cell.strategy.needs & FROM_ENCODER else None
        for encoder in filter(None, (cell.network.spec.build().encoder, of_evidence)):
            yield from ((encoder, cell.recipe.precision, split) for split in splits)

"""What is done once before a grid: downloading weights, and embedding the images on all cores."""

from collections.abc import Collection, Iterator

import torch

from lnrobust.data import Dataset, Split
from lnrobust.detection import FROM_ENCODER
from lnrobust.networks import Encoder
from lnrobust.networks.weights import Announce
from lnrobust.runner.grid import Remaining
from lnrobust.training.devices import reproducible
from lnrobust.training.embedding import embedded
from lnrobust.training.model import encoder_of


def fetch(work: Collection[Remaining], dataset: Dataset, device_id: str, announce: Announce) -> None:
    entries = [left.setting.network for left in work] + [cell.network for left in work for cell in left.cells]
    for network in {id(entry): entry.spec for entry in entries}.values():
        network.build().fetch(announce)
    device = torch.device(device_id)
    for encoder, precision, split in dict.fromkeys(use for left in work for use in _embedding_uses(left, dataset)):
        encoder.fetch(announce)
        with reproducible(device, threads=1):
            embedded(split.images, encoder, precision, device)


def _embedding_uses(left: Remaining, dataset: Dataset) -> Iterator[tuple[Encoder, str, Split]]:
    recipe = left.setting.recipe
    if any(detector.needs & FROM_ENCODER for detector in left.setting.detectors.values()):
        yield encoder_of(recipe), recipe.precision, dataset.train
    for cell in left.cells:
        of_evidence = encoder_of(recipe) if cell.strategy.needs & FROM_ENCODER else None
        for encoder in filter(None, (cell.network.spec.build().encoder, of_evidence)):
            yield from ((encoder, cell.recipe.precision, split) for split in (dataset.train, dataset.val, dataset.test))

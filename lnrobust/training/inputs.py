"""What a network is fed: images, perhaps scaled down, or a frozen encoder's embeddings."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from lnrobust.data import Images, resized
from lnrobust.networks import Network
from lnrobust.training.embedding import as_embeddings, embedded

# Sets up to this size are held on the device. Larger ones are read from the cache a batch at a time.
RESIDENT_BYTES = {"cpu": 2**28, "mps": 2**28, "cuda": 2**31}


class Inputs:
    """Serves whole batches on one device: channels-last images in [0, 1], or (n, width) embeddings."""

    def __init__(self, images: Images, network: Network, precision: str, device: torch.device) -> None:
        images = resized(images, network.input_shape(images.shape))
        self.shape, self.are_images, self.device = images.shape, network.encoder is None, device
        self._stored = embedded(images, network.encoder, precision, device) if network.encoder else images
        resident = self._stored.nbytes <= RESIDENT_BYTES[device.type]
        self._resident = torch.from_numpy(self._stored.read()).to(device) if resident else None

    def batches(self, order: np.ndarray, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield inputs and their rows."""
        all_rows = torch.from_numpy(order).to(self.device)
        for positions in batch_slices(len(order), batch_size):
            rows = all_rows[positions]
            if self._resident is None:
                stored = torch.from_numpy(self._stored.read(order[positions])).to(self.device)
            else:
                stored = self._resident.index_select(0, rows)
            yield stored.permute(0, 3, 1, 2) / 255 if self.are_images else as_embeddings(stored), rows

    def in_order(self, batch_size: int, *, padded: bool = False) -> Iterator[Tensor]:
        """If `padded`, the last row fills up the last batch, since a batch's size can change its last digits."""
        count = len(self._stored)
        order = np.arange(count + padded * (-count % batch_size)).clip(max=count - 1)
        return (inputs for inputs, _ in self.batches(order, batch_size))


def batch_slices(count: int, batch_size: int) -> list[slice]:
    """Cut rows into batches. A lone last row joins the batch before it, since batch norm cannot take one row."""
    starts = list(range(0, max(count - 1, 1), batch_size))
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], count], strict=True)]

"""A frozen encoder's embeddings, computed once per image."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from loky import cpu_count

from lnrobust.data import Images
from lnrobust.data.progress import progress
from lnrobust.networks import Encoder
from lnrobust.text import counted
from lnrobust.training.devices import hardware, resolve_precision

# Raise this when embeddings change, so that they and the cells that read them are computed again.
REVISION = 1

_BATCH = {"cpu": 16, "mps": 64, "cuda": 256}
_MOST_THREADS = 16


def embedded(images: Images, encoder: Encoder, precision: str, device: torch.device) -> Images:
    """Return each image's float16 embedding as a (1, width, 2) block of bytes, which the image cache can hold."""
    identity = [REVISION, images.shape, encoder.model, encoder.size, encoder.checksum, hardware(device, precision)]
    return images.derived(identity, (1, encoder.width, 2), partial(_embed, encoder, precision, device))


def embeddings(images: Images, encoder: Encoder, precision: str, device: torch.device) -> np.ndarray:
    """Return (n, width) float32 embeddings."""
    return as_embeddings(torch.from_numpy(embedded(images, encoder, precision, device).read())).numpy()


def as_embeddings(blocks: torch.Tensor) -> torch.Tensor:
    return blocks.flatten(1).view(torch.float16).float()


def _embed(encoder: Encoder, precision: str, device: torch.device, images: Images) -> Iterator[np.ndarray]:
    """Give every batch one size and one thread, so that an embedding depends on its own image alone."""
    module, size = encoder.build().to(device), _BATCH[device.type]
    if resolve_precision(precision, device) == "bf16":
        module.get_submodule("model").bfloat16()

    def one_batch(start: int) -> np.ndarray:
        pixels = torch.from_numpy(images.read(np.arange(start, start + size).clip(max=len(images) - 1)))
        with torch.inference_mode():
            values = module(pixels.to(device).permute(0, 3, 1, 2) / 255)[: len(images) - start]
        limit = torch.finfo(torch.float16).max
        return values.clamp(-limit, limit).half().cpu().numpy()

    threads_before = torch.get_num_threads()
    workers = min(cpu_count(), _MOST_THREADS) if device.type == "cpu" else 1
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    message = f"Embedding {counted(len(images), 'image')} with {encoder.model}, once."
    try:
        with progress(message, len(images), least=200) as advance:
            for values in pool.map(one_batch, range(0, len(images), size)):
                advance(len(values))
                yield from values
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads_before)

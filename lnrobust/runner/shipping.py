"""Getting a job to a worker that shares no files with the driver.

A job names its images and weights by their content. The worker says which of them its cache lacks, and only those
are sent, so each reaches a machine once, whatever the number of jobs and commands.
"""

import io
import itertools
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from lnrobust.data import Images
from lnrobust.files import cache_folder, checksum
from lnrobust.runner.work import Job, work
from lnrobust.study import Spec, digest

_CHUNK_BYTES = 2**25


@dataclass(frozen=True)
class Lacking:
    images: dict[int, np.ndarray]  # positions within each of the parcel's sets of images
    weights: bool


class Parcel:
    """The driver's side."""

    def __init__(self, job: Job, weights: Mapping[str, Path]) -> None:
        self._job, self._weights = job, weights
        self._weights_key = digest({name: checksum(path) for name, path in weights.items()}) if weights else ""
        self._images: list[Images] = []

    def order(self, device_kind: str, rank: int) -> "_Order":
        _Packer(buffer := io.BytesIO(), self._images).dump(self._job)
        return _Order(buffer.getvalue(), self._images, self._weights_key, tuple(self._weights), device_kind, rank)

    def deliveries(self, lacking: Lacking) -> Iterator[Callable[[], None]]:
        for number, positions in lacking.images.items():
            images = self._images[number].take(positions)
            for part in np.array_split(np.arange(len(images)), min(len(images), 1 + images.nbytes // _CHUNK_BYTES)):
                yield partial(_receive_images, images.take(part), images.read(part))
        for name, path in self._weights.items() if lacking.weights else ():
            transfer = uuid.uuid4().hex
            with path.open("rb") as file:
                for content in itertools.chain(iter(partial(file.read, _CHUNK_BYTES), b""), [b""]):
                    yield partial(_receive_weights, self._weights_key, name, transfer, content)


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, images: list[Images]) -> None:
        super().__init__(file)
        self._images = images

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, Spec) and ":" in value.name and not value.name.startswith("lnrobust."):
            # A user's own class travels whole: a worker has no such file, or has imported an older one.
            cloudpickle.register_pickle_by_value(sys.modules[value.name.partition(":")[0].partition(".")[0]])
        if not isinstance(value, Images):
            return None
        self._images.append(value)
        return len(self._images) - 1


class _Unpacker(pickle.Unpickler):
    def __init__(self, content: bytes, images: list[Images]) -> None:
        super().__init__(io.BytesIO(content))
        self._images = images

    def persistent_load(self, number: int) -> Images:
        return self._images[number]


@dataclass(frozen=True)
class _Order:
    """The worker's side."""

    job: bytes
    images: list[Images]  # as they lie on the driver
    weights_key: str
    models: tuple[str, ...]
    device_kind: str
    rank: int

    def __call__(self) -> Any:
        from lnrobust.training.devices import find_devices

        held = [_held(images, lambda _: ()) for images in self.images]
        missing = {number: np.flatnonzero(each.rows < 0) for number, each in enumerate(held) if (each.rows < 0).any()}
        no_weights = not all(_weights_path(self.weights_key, name).is_file() for name in self.models)
        if missing or no_weights:
            return Lacking(missing, no_weights)
        os.environ["LNROBUST_WEIGHTS"] = str(cache_folder("weights") / self.weights_key)
        devices = find_devices(self.device_kind)
        return work(_Unpacker(self.job, held).load(), devices[self.rank % len(devices)])


def _held(images: Images, decode: Callable[[list[int]], Any]) -> Images:
    return Images.cached(["shipped", images.path.name], images.shape, images.hashes.tolist(), decode)


def _receive_images(images: Images, pixels: np.ndarray) -> None:
    _held(images, lambda positions: ((position, pixels[position]) for position in positions))


def _weights_path(key: str, name: str) -> Path:
    return cache_folder("weights") / key / name / "model.safetensors"


def _receive_weights(key: str, name: str, transfer: str, content: bytes) -> None:
    """Append a chunk. An empty one ends the file."""
    path = _weights_path(key, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(transfer).open("ab") as file:
        file.write(content)
    if not content:
        path.with_name(transfer).replace(path)

"""The sources that have a name: MedMNIST's 2D sets and scikit-learn's digits."""

from pathlib import Path
from typing import Any

import numpy as np

from lnrobust.data.download import ensure_downloaded
from lnrobust.data.folding import deal

_MEDMNIST_SIZES = (28, 64, 128, 224)
_DERMAMNIST_CODES = ("akiec", "bcc", "bkl", "df", "mel", "nv", "vasc")


def catalogue() -> dict[str, str]:
    """Describe each built-in source in a line, with its credit and licence."""
    lines = {"digits": "1,797 handwritten digits of 8×8, no download. Alpaydin and Kaynak 1998, CC BY 4.0"}
    for name, info in _medmnist_sets().items():
        kind = "findings" if "multi-label" in info["task"] else "classes"
        lines[name] = (
            f"{sum(info['n_samples'].values()):,} {'grey' if info['n_channels'] == 1 else 'colour'} images, "
            f"{len(info['label'])} {kind}. MedMNIST, Yang et al. 2023, {info['license']}"
        )
    return lines


def is_built_in(name: str) -> bool:
    return name in ("digits", medmnist_name(name))


def digits() -> dict[str, np.ndarray]:
    """Return scikit-learn's digits in the npz layout, split 7:1:2 as most MedMNIST sets are."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    images = np.rint(bunch.images * (255 / 16)).astype(np.uint8)
    parts = deal(bunch.target, None, (0.7, 0.1, 0.2), seed=0)
    arrays = {}
    for part, side in enumerate(("train", "val", "test")):
        arrays[f"{side}_images"], arrays[f"{side}_labels"] = images[parts == part], bunch.target[parts == part]
    return arrays


def medmnist_name(text: str) -> str | None:
    """Return the MedMNIST set whose name `text` starts with, if any."""
    if "mnist" not in text.lower():
        return None  # spares every other source the import of torch
    return next((name for name in _medmnist_sets() if text.lower().startswith(name)), None)


def medmnist_classes(name: str) -> tuple[str, ...]:
    return _DERMAMNIST_CODES if name == "dermamnist" else tuple(_medmnist_sets()[name]["label"].values())


def medmnist_file(name: str, side: int) -> Path:
    """Return a set's smallest npz of at least `side` pixels, from the folder that the medmnist package uses too."""
    size = next((size for size in _MEDMNIST_SIZES if size >= side), _MEDMNIST_SIZES[-1])
    suffix = "" if size == _MEDMNIST_SIZES[0] else f"_{size}"
    info = _medmnist_sets()[name]
    path = Path.home() / ".medmnist" / f"{name}{suffix}.npz"
    ensure_downloaded(info[f"url{suffix}"], path, info[f"MD5{suffix}"])
    return path


def _medmnist_sets() -> dict[str, Any]:
    from medmnist import INFO  # loads torch

    return {name: info for name, info in INFO.items() if not name.endswith("3d")}

"""Copies of an image that carry different labels, and images or patients on more than one side of the split."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize

from lnrobust.data import Images, Listing, resized
from lnrobust.files import cached_arrays
from lnrobust.study import digest

NO_PIXELS = 1, 1, 1  # the shape of the stand-ins where a user gave labels and embeddings alone

_REVISION = 1
_SIDE, _FREQUENCIES = 24, 16
_LEAST_SIMILARITY = 0.93
# Simple images resemble many others, so a copy must also lie much nearer than the tenth nearest image does.
_CROWD, _MOST_OF_ITS_DISTANCE = 10, 0.3
_SIMILARITIES_AT_ONCE = 2**23
_AXES, _TILE, _ROUNDING = 62, 1024, 1e-4


def copy_sets(images: Images) -> np.ndarray:
    """Number the rows so that copies of an image share a number, even if rescaled, recompressed or brightened."""
    if images.shape == NO_PIXELS:
        return np.arange(len(images))
    _, first, image_of_row = np.unique(images.hashes, return_index=True, return_inverse=True)

    def compute() -> dict[str, np.ndarray]:
        pairs = _similar_pairs(_signatures(images.take(first)))
        links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(first), len(first)))
        return {"sets": connected_components(links, directed=False)[1]}

    return cached_arrays("copies", digest([_REVISION, images.take(first).digest]), compute)["sets"][image_of_row]


def conflicts(listing: Listing, sets: np.ndarray) -> pd.DataFrame:
    """List the sets of copies that have more than one label. The index holds positions in the listing."""
    frame = _members(listing, sets, listing.rows.labels)
    alike = pd.Series(listing.rows.images.hashes[frame.index], frame.index).groupby(frame["set"]).transform("nunique")
    frame.insert(1, "kind", np.where(alike == 1, "identical", "similar"))
    return frame


def leaks(listing: Listing, sets: np.ndarray) -> pd.DataFrame:
    """List the identical images, similar images and units that the user's own split has on more than one side."""
    sides, hashes = listing.given_sides, listing.rows.images.hashes
    similar = _members(listing, sets, sides)
    identical = _members(listing, hashes, sides) if len(similar) else similar
    varied = pd.Series(hashes[similar.index], similar.index).groupby(similar["set"]).transform("nunique") > 1
    found = {"identical": identical, "similar": similar[varied]}
    if listing.rows.units is not None:
        found["unit"] = _members(listing, listing.rows.units, sides)
    frame = pd.concat(found, names=["kind"]).reset_index("kind")
    frame.insert(0, "set", pd.factorize(frame["kind"] + frame.pop("set").astype(str))[0] + 1)
    return frame


def _members(listing: Listing, sets: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """Tabulate the rows of each set whose `values` differ."""
    rows = listing.rows
    frame = pd.DataFrame({"set": sets, "id": rows.ids, "label": np.array(rows.classes, dtype=object)[rows.labels]})
    frame = frame.assign(split=listing.given_sides)[pd.Series(values).groupby(sets).transform("nunique") > 1]
    return frame.assign(set=pd.factorize(frame["set"])[0] + 1).sort_values("set", kind="stable")


def _signatures(images: Images) -> np.ndarray:
    """Unit vectors of each image's coarse detail, less what all the images share."""
    emphasis = np.hypot(*np.ogrid[:_FREQUENCIES, :_FREQUENCIES]).astype(np.float32)  # evens out the usual 1/f spectrum
    spectra = [
        dctn(pixels[..., 0].astype(np.float32), axes=(1, 2), norm="ortho")[:, :_FREQUENCIES, :_FREQUENCIES] * emphasis
        for _, pixels in resized(images, (_SIDE, _SIDE, 1)).chunks()
    ]
    detail = normalize(np.concatenate(spectra).reshape(len(images), -1).round(2))  # a blank image has none at all
    # The mean of a few images would be mostly the copies themselves.
    shared = detail.sum(0) / (len(detail) + _CROWD)
    return normalize(detail - shared) * detail.any(1, keepdims=True)


def _similar_pairs(signatures: np.ndarray) -> np.ndarray:
    """Return (2, pairs) rows."""
    candidates, pairs = _may_have_a_copy(signatures), [np.empty((2, 0), int)]
    step = max(1, _SIMILARITIES_AT_ONCE // len(signatures))
    for start in range(0, len(candidates), step):
        rows = candidates[start : start + step]
        block = signatures[rows] @ signatures.T
        block[np.arange(len(rows)), rows] = -1
        close = block.max(1) > _LEAST_SIMILARITY
        rows, block, rank = rows[close], block[close], -min(_CROWD, len(signatures))
        crowd = np.partition(block, rank, axis=1)[:, rank]
        least = np.maximum(_LEAST_SIMILARITY, 1 - _MOST_OF_ITS_DISTANCE * (1 - crowd))
        positions, partners = np.nonzero(block > least[:, None])
        pairs.append(np.stack([rows[positions], partners]))
    return np.concatenate(pairs, axis=1)


def _may_have_a_copy(signatures: np.ndarray) -> np.ndarray:
    """Rule out most rows cheaply: two signatures are at least as far apart as they are along the main axes."""
    points = signatures @ np.linalg.eigh(signatures.T @ signatures)[1][:, -_AXES:]
    ones, halves = np.ones_like(points[:, :1]), np.square(points).sum(1, keepdims=True) / 2
    left, right = np.hstack([points, 1 - halves, ones]), np.hstack([points, ones, -halves])
    possible = np.zeros(len(points), bool)
    for first, second in combinations_with_replacement(range(0, len(points), _TILE), 2):
        rows, columns = slice(first, first + _TILE), slice(second, second + _TILE)
        ceilings = left[rows] @ right[columns].T  # of the similarity: 1 − distance² / 2
        if first == second:
            np.fill_diagonal(ceilings, -1)
        if (near := ceilings > _LEAST_SIMILARITY - _ROUNDING).any():
            possible[rows] |= near.any(1)
            possible[columns] |= near.any(0)
    return np.flatnonzero(possible)

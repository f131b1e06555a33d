"""Judging a data set's own labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lnrobust.api.arguments import Data, Location, data_keys, open_study, source_of
from lnrobust.errors import InputError

if TYPE_CHECKING:
    from lnrobust.auditing.audit import Audit
    from lnrobust.auditing.readings import Readings


def audit(
    data: Data,
    *,
    label: str | None = None,
    image: str | None = None,
    unit: str | None = None,
    by: str | Iterable[str] = (),
    metadata: Location | None = None,
    split: str | None = None,
    embeddings: Any = None,
    probabilities: Any = None,
    out: Location | None = None,
    overrides: Mapping[str, Any] | None = None,
    tracking_uri: Location | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> Audit:
    """Find the labels that are likely wrong, and test whether a group named in `by` was hit harder.

    It audits the training split if the data has splits and else every row; `split` names another side, or `all`.
    Your own (n, d) `embeddings` or held-out (n, K) `probabilities` replace the encoder, and then `data` needs no
    images: `{"labels": labels}` will do. The files go to `out`, by default under `audits/`.
    """
    import numpy as np

    from lnrobust.auditing import audit as job
    from lnrobust.auditing import evidence, scope
    from lnrobust.auditing.duplicates import NO_PIXELS
    from lnrobust.console import Messages
    from lnrobust.data import read
    from lnrobust.text import slug
    from lnrobust.tracking import Store

    if embeddings is not None and probabilities is not None:
        raise InputError("give `embeddings` or `probabilities`, not both.")
    own = "embeddings" if embeddings is not None else "probabilities" if probabilities is not None else ""
    (source, arrays), store, say = source_of(data), Store(tracking_uri), Messages(quiet=quiet).say
    if own and arrays and "labels" in arrays and "images" not in arrays:
        arrays = {**arrays, "images": np.zeros((len(arrays["labels"]), *NO_PIXELS), np.uint8)}
    options, recipe = scope.settings(source, data_keys(label, image, unit, by, metadata), overrides or {})
    listing = read(options, arrays)
    rows, chosen = listing.rows, scope.chosen_rows(listing, split)
    for note in listing.notes:
        say(note)
    store.check()

    def embed() -> np.ndarray:
        if own == "embeddings":
            return evidence.own_embeddings(embeddings, chosen, len(rows))
        if own == "probabilities":
            return evidence.own_probabilities(probabilities, chosen, len(rows), len(rows.classes))
        return evidence.encoded(rows.images.take(chosen), recipe, device, say)

    done = job.audit(listing, options, chosen, embed, Path(out or f"audits/{slug(listing.source.name)}").absolute())
    params = {"data": listing.source.name, "split": split or "train", "by": ", ".join(options.attributes)}
    with store.explaining_failures():
        job.log_audit(done, store, params | {"evidence": f"own {own}" if own else recipe.encoder})
    return done


def blind(
    data: Data,
    *,
    sample: int = 200,
    seed: int = 0,
    split: str | None = None,
    size: int | None = None,
    label: str | None = None,
    image: str | None = None,
    unit: str | None = None,
    metadata: Location | None = None,
    out: Location | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Path:
    """Write a page of `sample` random images that holds no label, and return its path. Its key lies beside it.

    The rows are chosen as for `audit`. `size` is the longer side of the images that readers see.
    """
    from lnrobust.auditing import blind as job
    from lnrobust.auditing import scope
    from lnrobust.data import read
    from lnrobust.text import slug

    if sample < 1 or seed < 0 or (size is not None and size < 1):
        raise InputError("`sample` and `size` must be 1 or more, and `seed` 0 or more.")
    source, arrays = source_of(data)
    options, _ = scope.settings(source, data_keys(label, image, unit, (), metadata), overrides or {})
    listing = read(options, arrays)
    key, drawn = job.draw(listing, scope.chosen_rows(listing, split), sample, seed)
    folder = Path(out or f"blind/{slug(listing.source.name)}").absolute()
    job.write_sample(key, job.as_seen(options, arrays, listing.rows.source_rows[drawn], size), options, folder)
    return folder / job.PAGE


def readings(
    sample: Location,
    *exports: Location,
    rescore: Location | None = None,
    out: Location | None = None,
    tracking_uri: Location | None = None,
) -> Readings:
    """Judge the labels by readers' `exports` of the blind sample whose folder or key is `sample`.

    `rescore` names a study whose stored predictions are then scored against the verified labels.
    """
    from lnrobust.auditing.blind import Key
    from lnrobust.auditing.readings import report_readings
    from lnrobust.tracking import Store

    if not exports:
        raise InputError("give at least one reader's export.")
    place, store = Path(sample).absolute(), Store(tracking_uri)
    key, folder = Key.read(place), Path(out or (place if place.is_dir() else place.parent) / "readings").absolute()
    with store.explaining_failures():
        return report_readings(key, list(map(Path, exports)), open_study(store, rescore) if rescore else None, folder)

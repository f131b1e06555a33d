"""timm's models by name, and their published weights."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator
from torch import nn

from lnrobust.errors import InputError

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

Announce = Callable[[str], None]
_FILE = "model.safetensors"
_LONGEST_TIMEOUT = 24 * 3600


def is_timm_model(name: str) -> bool:
    import timm

    name = name.removeprefix("timm/")
    return name in timm.list_models(include_tags=True) if "." in name else timm.is_model(name)


def timm_name(name: str) -> str:
    if not is_timm_model(name):
        raise ValueError(f"timm has no model '{name}'; timm.list_models(include_tags=True) lists them.")
    return name.removeprefix("timm/")


TimmName = Annotated[str, AfterValidator(timm_name)]


def create_timm_model(name: str, size: tuple[int, int], class_count: int, pretrained: bool) -> nn.Module:
    import timm

    config = timm.get_pretrained_cfg(name)
    extra: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
    if pretrained:
        # From a file, timm does not ask the hub whether there is a newer one.
        extra["pretrained_cfg_overlay"] = {"file": str(weights_file(name)), "custom_load": False}
    model = timm.create_model(name, pretrained=pretrained, num_classes=class_count, **extra)
    patch = getattr(getattr(model, "patch_embed", None), "patch_size", None)
    if isinstance(patch, tuple) and (size[0] % patch[0] or size[1] % patch[1]):
        raise ValueError(f"each side must be a multiple of its patches' {patch[0]} px")
    return model


def weights_file(name: str, announce: Announce = lambda _: None) -> Path:
    """Find a model's weights in `LNROBUST_WEIGHTS` if that is set; else in the hub's cache, downloading them once."""
    import timm
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    config = timm.get_pretrained_cfg(name)
    if config is None or not config.hf_hub_id:
        raise InputError(f"timm has no published weights for {name}. Choose another model, or train it from scratch.")
    repository = config.hf_hub_id
    inside = repository.removeprefix("timm/")
    by_hand = f"run `hf download {repository} {_FILE} --local-dir FOLDER/{inside}` on a connected machine"
    if folder := os.environ.get("LNROBUST_WEIGHTS"):
        if not (path := Path(folder, inside, _FILE).expanduser()).is_file():
            raise InputError(f"LNROBUST_WEIGHTS is set, but there is no {path}. To get it, {by_hand}.")
        return path
    if isinstance(cached := try_to_load_from_cache(repository, _FILE), str):
        return Path(cached)
    announce(f"Downloading the weights {repository} from huggingface.co, once.")
    # A very long timeout, meant as "never", overflows in the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_TIMEOUT)
    try:
        return Path(hf_hub_download(repository, _FILE))
    except Exception as error:
        raise InputError(
            f"could not download {_FILE} from huggingface.co/{repository} ({type(error).__name__}). "
            f"Without the hub, {by_hand}, copy FOLDER here, and set LNROBUST_WEIGHTS to it."
        ) from error

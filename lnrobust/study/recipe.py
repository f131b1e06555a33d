"""The `training` section of a study."""

from collections.abc import Mapping
from typing import Any, Literal

from lnrobust.study.options import Options, option

ENCODER, ENCODER_SIZE = "vit_small_patch14_dinov2.lvd142m", 112
# What shapes the evidence, which all strategies of a setting share.
SHARED_KEYS = frozenset({"warmup_folds", "warmup_epochs", "encoder", "encoder_size"})


class Augmentation(Options):
    """Random changes to each training image, drawn anew in every epoch."""

    horizontal_flip: bool = option(False, "Mirror half of the images left to right")
    vertical_flip: bool = option(False, "Mirror half of the images top to bottom")
    rotation: float = option(0, "Largest rotation, in degrees either way", ge=0, le=180)
    shift: float = option(0, "Largest shift, as a share of the side", ge=0, le=0.5)
    zoom: float = option(0, "Largest change of scale, as a share", ge=0, le=0.5)
    brightness: float = option(0, "Largest change of brightness, as a share", ge=0, le=1)


class Recipe(Options):
    """How a network is trained. The defaults are the DermaMNIST paper's."""

    epochs: int = option(7, "Passes over the training rows", ge=1)
    batch_size: int = option(256, "Rows per step", ge=2)
    optimizer: Literal["adam", "adamw", "sgd"] = option("adam", "`sgd` has momentum 0.9")
    learning_rate: float = option(2e-3, "The peak rate under `one-cycle`", gt=0, search=(1e-4, 1e-2))
    weight_decay: float = option(1e-4, "An L2 penalty, decoupled under `adamw`", ge=0, search=(1e-6, 1e-1))
    schedule: Literal["constant", "plateau", "one-cycle"] = option("constant", "How the learning rate changes")
    plateau_patience: int = option(2, "Epochs without a better validation score before the rate is cut", ge=1)
    plateau_factor: float = option(0.5, "What each cut multiplies the rate by", gt=0, lt=1)
    patience: int | None = option(None, "Stop after this many epochs without a better validation score", ge=1)
    keep: Literal["last", "lowest-loss", "best-balanced-accuracy"] = option(
        "last", "Which epoch's weights are tested. The validation score is the loss, unless this names another"
    )
    validation: Literal["clean", "noisy"] = option("clean", "`noisy` corrupts validation labels like training labels")
    normalise: Literal["unit", "min-max", "z-score", "mvsr"] = option(
        "unit", "`unit` divides by 255; the others rescale each image by its own statistics"
    )
    augment: Augmentation | None = option(None, "Random changes to training images")
    average_flips: bool = option(False, "Predict the mean over the mirror images that `augment` uses", neutral=False)
    precision: Literal["auto", "fp32", "bf16"] = option("auto", "`auto` is bf16 where the hardware has it natively")
    threads: int = option(1, "Processor threads per cell; it can change a result's last digits", ge=1)
    warmup_folds: int = option(2, "Folds for the out-of-fold probabilities", ge=2)
    warmup_epochs: int = option(2, "Epochs per warm-up fold", ge=1)
    encoder: str = option(ENCODER, "The timm model whose embeddings serve as evidence", neutral=ENCODER)
    encoder_size: int = option(ENCODER_SIZE, "The side at which it sees images", ge=16, le=1024, neutral=ENCODER_SIZE)

    @property
    def consults_validation(self) -> bool:
        return self.keep != "last" or self.patience is not None or self.schedule == "plateau"

    def updated(self, changes: dict[str, Any], where: str) -> "Recipe":
        return Recipe.parse(self.model_dump() | changes, where) if changes else self

    def replaced(self, values: Mapping[str, Any]) -> "Recipe":
        """Another recipe altogether, with this one's evidence and use of the hardware."""
        return Recipe(**self.model_dump(include={*SHARED_KEYS, "precision", "threads"}), **values)

    def for_margins(self) -> "Recipe":
        """The recipe of the run that measures margins: a warm-up's, at full length."""
        return self.for_warmup().model_copy(update={"epochs": self.epochs})

    def for_warmup(self) -> "Recipe":
        """The recipe of one warm-up fold, which is short and never looks at validation labels."""
        used = {"batch_size", "optimizer", "learning_rate", "weight_decay", "normalise", "augment", "precision"}
        return Recipe(**self.model_dump(include=used | {"threads", "warmup_folds"}), epochs=self.warmup_epochs)

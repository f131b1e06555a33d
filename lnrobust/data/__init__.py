"""From a source to a `Dataset`."""

from lnrobust.data.built_in import catalogue
from lnrobust.data.dataset import Dataset, Split
from lnrobust.data.folding import folds
from lnrobust.data.image_arrays import resized
from lnrobust.data.images import Images
from lnrobust.data.loading import Listing, load, read

__all__ = ["Dataset", "Images", "Listing", "Split", "catalogue", "folds", "load", "read", "resized"]

"""From a source to a `Dataset`."""

from lnrobust.data.dataset import Dataset, Split
from lnrobust.data.images import Images

__all__ = ["Dataset", "Images", "Split"]

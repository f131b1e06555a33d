"""The study file as frozen values, with the keys and random streams that derive from it."""

from lnrobust.study.data import DataOptions
from lnrobust.study.keys import digest, stream_seed
from lnrobust.study.options import Options, option

__all__ = ["DataOptions", "Options", "digest", "option", "stream_seed"]

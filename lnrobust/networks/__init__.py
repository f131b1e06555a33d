"""Networks: from an image shape and a class count to a torch module."""

from lnrobust.networks.base import Network, Shape
from lnrobust.networks.compact import Compact
from lnrobust.study import Registry

NETWORKS = Registry("network", Network, {"compact": Compact})

__all__ = ["NETWORKS", "Network", "Shape"]

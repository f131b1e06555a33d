"""The study file as frozen values, with the keys and random streams that derive from it."""

from lnrobust.study.cells import ORACLE, CellInfo, Pick, RowFacts, StoredPlan
from lnrobust.study.components import Component, Registry, Spec, importable, show, with_options
from lnrobust.study.data import DataOptions, Names
from lnrobust.study.keys import digest, stream_seed
from lnrobust.study.loading import load_study, parse_assignments, read_study_file
from lnrobust.study.options import Options, option
from lnrobust.study.recipe import Augmentation, Recipe
from lnrobust.study.schema import Choice, Group, Reduction, ReportOptions, Share, Study, Tuned, TuneOptions

__all__ = [
    "ORACLE",
    "Augmentation",
    "CellInfo",
    "Choice",
    "Component",
    "DataOptions",
    "Group",
    "Names",
    "Options",
    "Pick",
    "Recipe",
    "Reduction",
    "Registry",
    "ReportOptions",
    "RowFacts",
    "Share",
    "Spec",
    "StoredPlan",
    "Study",
    "TuneOptions",
    "Tuned",
    "digest",
    "importable",
    "load_study",
    "option",
    "parse_assignments",
    "read_study_file",
    "show",
    "stream_seed",
    "with_options",
]

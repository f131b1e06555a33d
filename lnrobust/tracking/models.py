"""Wrapping a model's files as an MLflow model."""

import tempfile
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

FOLDER = "model"
OWN_FILES = f"{FOLDER}/data/lnrobust"
_LOADER = "lnrobust.models.pyfunc"  # stored models name it, so it must stay


def as_mlflow_model(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return a run's artifacts for a model that MLflow loads through a module of ours, and so without pickle."""
    from mlflow.pyfunc import save_model

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        root, empty = Path(folder), Path(folder, Path(OWN_FILES).name)
        empty.mkdir()
        requirements = [f"lnrobust>={version('lnrobust')}"]
        save_model(root / FOLDER, loader_module=_LOADER, data_path=str(empty), pip_requirements=requirements)
        wrapping = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    return wrapping | {f"{OWN_FILES}/{name}": content for name, content in files.items()}

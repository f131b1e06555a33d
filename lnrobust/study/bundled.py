"""The study files that come with lnrobust."""

from pathlib import Path

from lnrobust.errors import InputError, unknown

_PACKAGE = Path(__file__).parents[1]
STARTER = Path(__file__).with_name("starter.yaml")


def bundled() -> dict[str, Path]:
    """A wheel holds them inside the package, and a checkout beside it."""
    folder = next(each for each in (_PACKAGE / "experiments", _PACKAGE.parent / "experiments") if each.is_dir())
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def locate(study: str | Path) -> Path:
    """Find a study's file: the user's own, or failing that a bundled one of this name."""
    path = Path(study)
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return path
    if str(study) not in bundled():
        raise InputError(f"there is no such study file, and {unknown('bundled study', study, bundled())}")
    return bundled()[str(study)]

"""The names of the three sides of a split."""

SIDES = ("train", "val", "test")
_SPELLINGS = {"training": "train", "valid": "val", "validate": "val", "validation": "val", "testing": "test"}


def side_named(text: str) -> str:
    """Return the side that a folder's name or a cell stands for, or an empty string."""
    name = text.strip().casefold()
    return name if name in SIDES else _SPELLINGS.get(name, "")

"""Listing the images under a folder, and finding the one that a table's cell means."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from lnrobust.data.decoding import DICOM_SUFFIXES, PILLOW_SUFFIXES
from lnrobust.errors import InputError

_SUFFIXES = PILLOW_SUFFIXES | DICOM_SUFFIXES
_SYSTEM_NAMES = {"thumbs.db", "desktop.ini", "dicomdir", "__macosx", "__pycache__", "lost+found", "@eadir"}


class ImageTree:
    """The files under one folder. Links are followed, and hidden and system files are passed over."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.images: dict[str, Path] = {}  # by the path inside the folder, with forward slashes
        self.others: list[str] = []
        self.folders: list[str] = []
        self.unreadable: list[str] = []
        self._walk(self.root, "", frozenset([self.root]))

    def _walk(self, folder: Path, prefix: str, ancestors: frozenset[Path]) -> None:
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            self.unreadable.append(str(folder))
            return
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_NAMES:
                continue
            path, inside = folder / entry.name, prefix + entry.name
            if not entry.is_dir():
                if _is_image(path):
                    self.images[inside] = path
                else:
                    self.others.append(inside)
            elif (real := path.resolve()) not in ancestors:
                self.folders.append(inside)
                self._walk(path, f"{inside}/", ancestors | {real})

    def find(self, cell: str) -> Path | None:
        """Return the file that a path, a file name or an id without its extension stands for."""
        written = cell.replace("\\", "/").removeprefix("./")
        if written in self.images:
            return self.images[written]
        if "/" in written and os.path.isfile(path := self.root / written):  # noqa: PTH113 - Path's raises on long text
            return Path(os.path.normpath(path))
        fits = self._by_ending.get(_fold(written)) or self._under_other_root(written)
        if len(fits) > 1:
            raise InputError(
                f"'{cell}' fits both {self.images[fits[0]]} and {self.images[fits[1]]}. "
                "Write more of the path in the table, or set `image_folder` to the folder that is meant."
            )
        return self.images[fits[0]] if fits else None

    def _under_other_root(self, written: str) -> list[str]:
        """Match a path that starts above this folder, as CheXpert's do, or on another computer."""
        parts = _fold(written).split("/")
        for start in range(1, len(parts)):
            ending = "/".join(parts[start:])
            # Only a whole path will do: a missing cat/1.png must not be taken for dog/1.png.
            if fits := [fit for fit in self._by_ending.get(ending, ()) if fit.count("/") == ending.count("/")]:
                return fits
        return []

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        by_ending = defaultdict(list)
        for inside in self.images:
            folded = _fold(inside)
            stem, _, extension = folded.rpartition(".")
            for name in (folded, stem) if f".{extension}" in _SUFFIXES else (folded,):
                while name:
                    by_ending[name].append(inside)
                    name = name.partition("/")[2]
        return by_ending


def _fold(text: str) -> str:
    """Ignore case and the composition of accents, as the file systems of Windows and macOS do."""
    return unicodedata.normalize("NFC", text).casefold()


def _is_image(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _SUFFIXES:
        return True
    # Scanners name their files IM0001, or by a number full of dots.
    if (not suffix or suffix[1:].isdecimal()) and path.is_file() and os.access(path, os.R_OK):
        from pydicom.misc import is_dicom

        return is_dicom(path)
    return False

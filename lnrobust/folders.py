"""Output folders. A list of the files that we wrote there keeps us from replacing or removing any other."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lnrobust.errors import InputError
from lnrobust.files import atomic

_MANIFEST, _CHECKSUMS = ".files.json", ".checksums"


def check_folder(folder: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder where one of these names is taken by a file that is the user's own, or is among `inputs`."""
    ours, kept = _written(folder), {path.resolve() for path in inputs}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder as --out.")
    for name in names:
        if (path := folder / name).exists() and (name not in ours or path.resolve() in kept):
            raise InputError(f"{path} would be replaced, and it is not ours to replace. Choose another --out.")


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files, and remove the figures and tables of an earlier report here that this one no longer has."""
    check_folder(folder, files)
    earlier = _written(folder)
    stale = [
        path
        for path in (*folder.glob("figures/**/*.*"), *folder.glob("tables/**/*.*"))
        if path.relative_to(folder).as_posix() in earlier - files.keys()
    ]
    try:
        _set_edits_aside(folder, [*stale, *(folder / name for name in files)])
        # The lists go first, so that a command which is cut off can be run again.
        lists = {
            _MANIFEST: json.dumps(sorted({*earlier, *files})),
            _CHECKSUMS: " ".join(map(_checksum, files.values())),
        }
        for name, content in {**{name: text.encode() for name, text in lists.items()}, **files}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic(folder / name) as temporary:
                temporary.write_bytes(content)
        for path in stale:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another --out.") from None


def _set_edits_aside(folder: Path, paths: Iterable[Path]) -> None:
    """A file of ours that the user has changed since, such as a table with their notes, stays under another name."""
    with suppress(FileNotFoundError):
        unchanged = (folder / _CHECKSUMS).read_text().split()
        for path in filter(Path.is_file, paths):
            if (checksum := _checksum(path.read_bytes())) not in unchanged:
                path.replace(path.with_stem(f"{path.stem}-edited-{checksum[:6]}"))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _written(folder: Path) -> set[str]:
    with suppress(OSError, ValueError, TypeError):
        return set(json.loads((folder / _MANIFEST).read_bytes()))
    return set()

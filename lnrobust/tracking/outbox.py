"""Logging that outlasts the loss of the server: a result is written to disk first, and removed once it is logged."""

import json
import time
import uuid
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile, ZipFile

from filelock import FileLock

from lnrobust.errors import InputError
from lnrobust.files import atomic
from lnrobust.text import counted
from lnrobust.tracking.records import FORMAT_VERSION, Entry
from lnrobust.tracking.study_log import StudyLog, write_errors

RETRY_SECONDS = 10.0
_DELIVERY = "lnrobust.delivery"  # tells whether a try whose answer was lost had arrived
_DESCRIPTION, _FILES = "entry.json", "files/"

T = TypeVar("T")


class Outbox:
    """`folder` is None for an embedded store, which cannot go away and is written to directly."""

    def __init__(self, log: StudyLog, folder: Path | None, say: Callable[[str], None]) -> None:
        self.log, self._folder, self._say = log, folder, say
        self._retry_at: float | None = None  # set while the server is away

    def send(self, entry: Entry) -> None:
        if self._folder is None:
            self.log.log(entry)
            return
        path = self._folder / f"{time.time_ns()}-{uuid.uuid4().hex}.zip"
        entry = replace(entry, tags={**entry.tags, _DELIVERY: path.stem})
        with self._lock:
            _write(path, entry)
            if self.if_reachable(lambda log: log.log(entry)) is not None:
                path.unlink()

    def if_reachable(self, action: Callable[[StudyLog], T]) -> T | None:
        """Do something that the work can go on without."""
        if self._retry_at is not None:
            return None
        try:
            return action(self.log)
        except write_errors():
            if self._folder is None:
                raise
            self._say("The server does not take results. Training goes on, and they wait on disk.")
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return None

    def flush(self) -> None:
        """Try again, if the server went away long enough ago."""
        if self._retry_at is None or time.monotonic() < self._retry_at:
            return
        started = time.monotonic()
        try:
            self._deliver()
        except write_errors():
            # A server that hangs must not hold up the workers for most of the time.
            self._retry_at = time.monotonic() + max(RETRY_SECONDS, 10 * (time.monotonic() - started))

    def empty(self) -> None:
        """Log all that waits, from this command or an earlier one."""
        try:
            self._deliver()
        except write_errors() as error:
            cause = getattr(error, "error_code", type(error).__name__)
            raise InputError(
                f"the server does not take results ({cause}). Nothing is lost: {self._folder} holds "
                f"{counted(len(self._waiting()), 'result')}, which the same command logs once the server is back."
            ) from None

    @property
    def _lock(self) -> FileLock:
        return FileLock(f"{self._folder}.lock")

    def _waiting(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.zip")) if self._folder else []

    def _deliver(self) -> None:
        if self._waiting():
            with self._lock:
                waiting = self._waiting()
                for path in waiting:
                    tries = self.log.tagged(_DELIVERY, path.stem)
                    if not any(each.finished for each in tries) and (entry := _read(path)):
                        self.log.log(replace(entry, replaces=[*entry.replaces, *(each.id for each in tries)]))
                    path.unlink()
            self._say(f"Logged {counted(len(waiting), 'result')} that had waited for the server.")
        self._retry_at = None


def _write(path: Path, entry: Entry) -> None:
    with atomic(path) as temporary, ZipFile(temporary, "w") as archive:
        archive.writestr(_DESCRIPTION, json.dumps([FORMAT_VERSION, asdict(replace(entry, files={}))]))
        for name, content in entry.files.items():
            archive.writestr(_FILES + name, content)


def _read(path: Path) -> Entry | None:
    """A damaged file gives None, and its cell is then trained again."""
    try:
        with ZipFile(path) as archive:
            version, values = json.loads(archive.read(_DESCRIPTION))
            files = {name.removeprefix(_FILES): archive.read(name) for name in archive.namelist()[1:]}
    except BadZipFile:
        return None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer lnrobust. Upgrade lnrobust to log it.")
    return Entry(**values | {"files": files})

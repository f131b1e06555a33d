"""The embedded store: a SQLite file with an `artifacts` folder beside it.

MLflow makes and writes it. It is searched directly, because MLflow takes seconds to import and milliseconds per run.
"""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from lnrobust.files import atomic
from lnrobust.tracking.records import FORMAT_TAG, StoredEntry

_EXPERIMENTS = """SELECT name, experiment_id FROM experiments WHERE lifecycle_stage = 'active'"""
_TAGGED = """
    FROM runs {} WHERE experiment_id = ? AND lifecycle_stage = 'active'
    AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)"""


class EmbeddedIndex:
    def __init__(self, database: Path) -> None:
        self._database = database
        follow_move(database)

    def study_names(self) -> list[str]:
        stamped = "AND experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = ?)"
        with closing(_connect(self._database)) as connection:
            return [name for name, _ in connection.execute(f"{_EXPERIMENTS} {stamped}", [FORMAT_TAG])]

    def experiment_id(self, name: str) -> str | None:
        with closing(_connect(self._database)) as connection:
            found = connection.execute(f"{_EXPERIMENTS} AND name = ?", [name]).fetchone()
        return str(found[1]) if found else None

    def search(self, experiment_id: str, tag: str, value: str) -> list[StoredEntry]:
        tags: dict[str, dict[str, str]] = defaultdict(dict)
        metrics: dict[str, dict[str, float]] = defaultdict(dict)
        with closing(_connect(self._database)) as connection:
            connection.execute("BEGIN")  # the three queries see one state, whoever else is writing

            def select(columns: str, joined: str = "") -> sqlite3.Cursor:
                query = f"SELECT run_uuid, {columns} {_TAGGED.format(joined)}"
                return connection.execute(query, [int(experiment_id), tag, value])

            for run, key, text in select("key, value", "JOIN tags USING (run_uuid)"):
                tags[run][key] = text
            for run, key, number, is_nan in select("key, value, is_nan", "JOIN latest_metrics USING (run_uuid)"):
                metrics[run][key] = float("nan") if is_nan else number
            return [
                StoredEntry(run, uri, status == "FINISHED", tags[run], metrics[run], ended or started)
                for run, uri, status, started, ended in select("artifact_uri, status, start_time, end_time")
            ]


def sqlite_uri(database: Path) -> str:
    # SQLAlchemy decodes escapes in the path and reads `?` as the start of a query.
    return "sqlite:///" + database.as_posix().replace("%", "%25").replace("?", "%3F")


def artifact_root(database: Path) -> Path:
    return database.parent / "artifacts"


def create_database(database: Path) -> None:
    """Build an empty store. MLflow's own creation survives neither a second process nor a kill."""
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import create_engine, event

    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(database.with_suffix(".lock")):
        if database.exists():
            return
        with atomic(database) as temporary:
            engine = create_engine(sqlite_uri(temporary))
            # Nobody reads the file until it is whole, so its hundreds of migrations need not each reach the disk.
            event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
            _initialize_tables(engine)
            engine.dispose()


def follow_move(database: Path) -> None:
    """Point artifact locations, which MLflow keeps absolute, at the folder where the store now lies."""
    root = artifact_root(database)
    with closing(_connect(database)) as connection, connection:
        for experiment, old in connection.execute(
            "SELECT experiment_id, artifact_location FROM experiments"
        ).fetchall():
            folder = root / old.rpartition("/")[2]
            if not old.startswith("file:") or old == folder.as_uri() or not folder.is_dir():
                continue
            values = {"experiment": experiment, "old": old, "new": folder.as_uri()}
            connection.execute(
                "UPDATE experiments SET artifact_location = :new WHERE experiment_id = :experiment", values
            )
            connection.execute(
                "UPDATE runs SET artifact_uri = :new || substr(artifact_uri, length(:old) + 1)"
                " WHERE experiment_id = :experiment AND substr(artifact_uri, 1, length(:old)) = :old",
                values,
            )


def _connect(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(database, timeout=60)

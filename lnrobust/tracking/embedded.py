"""The embedded store: a SQLite file with an `artifacts` folder beside it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from sqlalchemy import create_engine, event

from lnrobust.files import atomic


def sqlite_uri(database: Path) -> str:
    # SQLAlchemy decodes escapes in the path and reads `?` as the start of a query.
    return "sqlite:///" + database.as_posix().replace("%", "%25").replace("?", "%3F")


def artifact_root(database: Path) -> Path:
    return database.parent / "artifacts"


def create_database(database: Path) -> None:
    """Build an empty store. MLflow's own creation survives neither a second process nor a kill."""
    from mlflow.store.db.utils import _initialize_tables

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
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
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

"""The finished runs of a sweep, stored in an SQLite file so that the sweep can be resumed."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike

from regretless.errors import StateError
from regretless.sweeps.comparison import RunResult

# Identifies a journal, so that another program's database is never modified.
_APPLICATION_ID = 0x72677274


class Journal:
    """Run results by key."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def __contains__(self, key: str) -> bool:
        return bool(self.database.execute("SELECT 1 FROM runs WHERE key = ?", (key,)).fetchone())

    def read_result(self, key: str) -> RunResult:
        [text] = self.database.execute("SELECT outcome FROM runs WHERE key = ?", (key,)).fetchone()
        return json.loads(text)

    def write_results(self, results: Mapping[str, RunResult]) -> None:
        rows = [(key, json.dumps(result)) for key, result in results.items()]
        with self.database:
            self.database.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?)", rows)


@contextmanager
def open_journal(path: str | PathLike[str] | None) -> Iterator[Journal]:
    """Open or create a journal. If `path` is None, it is held in memory."""
    try:
        with closing(sqlite3.connect(":memory:" if path is None else path, timeout=60)) as database:
            [application_id] = database.execute("PRAGMA application_id").fetchone()
            has_tables = database.execute("SELECT 1 FROM sqlite_master").fetchone()
            if has_tables and application_id != _APPLICATION_ID:
                raise StateError(f"{path} is not the journal of a sweep.")
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute("CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, outcome TEXT)")
            yield Journal(database)
    except sqlite3.Error as error:
        raise StateError(f"Cannot use {path} as the sweep's journal: {error}.") from None

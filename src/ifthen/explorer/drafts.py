"""Drafts: what was typed for each model, in a database in the user's state folder.

SQLite makes each change whole or not at all, also when several explorers run at once.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path

import platformdirs

from ifthen.errors import OutputError

_TABLES = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS drafts (
    key TEXT PRIMARY KEY, title, original, text, history, pinned, writer, serial, signature, changed
);
CREATE TABLE IF NOT EXISTS controls (key TEXT PRIMARY KEY, controls);
"""


@dataclass(frozen=True)
class Draft:
    """`writer` names the tab that wrote this version, and `serial` counts that tab's versions."""

    key: str
    title: str
    original: str  # the text as it was last read or saved
    text: str
    history: str = ""  # the editor's undo steps
    pinned: str = "[]"  # JSON pairs: the upload that each file's name in the text stands for
    writer: str = ""
    serial: int = 0
    signature: str = ""  # of its file, by which that is known under another name
    changed: float = field(default_factory=time.time)

    @property
    def edited(self) -> bool:
        return self.text != self.original

    @property
    def version(self) -> str:
        return json.dumps([self.writer, self.serial]) if self.writer else ""


def state_folder() -> Path:
    return Path(os.environ.get("IFTHEN_STATE_DIR") or platformdirs.user_state_path("ifthen", appauthor=False))


@dataclass(frozen=True)
class Drafts:
    """Every method raises OutputError if the database cannot be used."""

    folder: Path

    def get(self, key: str) -> Draft | None:
        with self._transaction() as database:
            return _found(database, key)

    def all(self) -> list[Draft]:
        """The oldest first, and without their undo steps."""
        columns = ", ".join("''" if own.name == "history" else own.name for own in fields(Draft))
        with self._transaction() as database:
            return [Draft(*row) for row in database.execute(f"SELECT {columns} FROM drafts ORDER BY rowid")]

    def put(self, draft: Draft, base: str) -> bool:
        """Store a draft that grew from the version `base`. False, with no change, if another tab has written since."""
        with self._transaction() as database:
            if there := _found(database, draft.key):
                if there.writer == draft.writer and there.serial >= draft.serial:
                    return True  # overtaken on the way by the same tab's later version
                if there.writer != draft.writer and there.version != base:
                    return False
            names = [own.name for own in fields(Draft)]
            updates = ", ".join(f"{name} = excluded.{name}" for name in names)
            database.execute(
                f"INSERT INTO drafts VALUES ({', '.join('?' * len(names))}) ON CONFLICT (key) DO UPDATE SET {updates}",
                astuple(draft),
            )
        return True

    def move(self, key: str, new_key: str) -> None:
        with self._transaction() as database:
            for table in ("drafts", "controls"):
                database.execute(f"UPDATE OR REPLACE {table} SET key = ? WHERE key = ?", (new_key, key))

    def forget(self, key: str, base: str) -> bool:
        """Delete a draft, unless another tab has written since the version `base`."""
        with self._transaction() as database:
            if (there := _found(database, key)) and there.version != base:
                return False
            for table in ("drafts", "controls"):
                database.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
        return True

    def controls(self, key: str) -> str:
        """The sliders and switches, as the page spelled them. They are kept apart, so moving one touches no text."""
        with self._transaction() as database:
            row = database.execute("SELECT controls FROM controls WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else ""

    def put_controls(self, key: str, controls: str) -> None:
        with self._transaction() as database:
            database.execute("REPLACE INTO controls VALUES (?, ?)", (key, controls))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        path = self.folder / "drafts.sqlite"
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)  # SQLite gives its journal the same rights
            with closing(sqlite3.connect(path, isolation_level=None)) as database, database:
                database.executescript(_TABLES + "BEGIN IMMEDIATE;")
                yield database
        except (OSError, sqlite3.Error) as error:
            cause = str(getattr(error, "strerror", None) or error).lower()
            hint = "Save your text. To keep drafts elsewhere, set IFTHEN_STATE_DIR to a folder."
            raise OutputError(f"Drafts cannot be kept in {path}: {cause}.", hint=hint) from None


def _found(database: sqlite3.Connection, key: str) -> Draft | None:
    row = database.execute("SELECT * FROM drafts WHERE key = ?", (key,)).fetchone()
    return Draft(*row) if row else None

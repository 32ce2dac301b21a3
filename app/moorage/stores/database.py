"""Standalone state in a SQLite file that one process owns."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import orjson

from moorage.documents.faults import Fault, InvalidInput
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed, parse_as
from moorage.kube.node import Node
from moorage.kube.pod import Pod

APPLICATION_ID = int.from_bytes(b"Moor")

# Entry n takes a file from version n to n + 1. Add to the list; never edit an entry.
MIGRATIONS = (
    """CREATE TABLE objects (
        resource TEXT NOT NULL,
        key TEXT NOT NULL,
        manifest TEXT NOT NULL,
        spec_hash TEXT NOT NULL,
        PRIMARY KEY (resource, key)
    )""",
)


class Row(NamedTuple):
    resource: str
    key: str
    manifest: str
    spec_hash: str = ""

    @classmethod
    def of(cls, parsed: Parsed) -> "Row":
        if isinstance(parsed, Pod):
            return cls(kinds.POD.resource, parsed.key, parsed.as_json().decode(), parsed.spec_hash)
        if isinstance(parsed, Node):
            return cls(kinds.NODE.resource, parsed.name, parsed.json.decode())
        kind, manifest = parsed
        return cls(kind.resource, kind.key(manifest), orjson.dumps(manifest).decode())


class Database:
    def __init__(self, path: Path, seed: Callable[[], Iterable[Parsed]]) -> None:
        """Open the file, or make it from `seed`. Raise InvalidInput if it cannot be used."""
        self.path = path
        self.is_new = False
        with self._explained():
            self._connection = sqlite3.connect(
                path.absolute(), timeout=0, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(seed)
            except BaseException:
                self.close()
                raise

    def objects(self, known: Iterable[Kind]) -> Iterator[Parsed]:
        """Rows of any other kind stay in the file for when their plugin is enabled again."""
        by_resource = {kind.resource: kind for kind in known}
        with self._explained():
            rows = self._connection.execute(
                "SELECT resource, key, manifest, spec_hash FROM objects"
            )
            for row in map(Row._make, rows):
                if row.resource in by_resource and (parsed := self._parse(row, by_resource)):
                    yield parsed

    def write(self, put: Iterable[Parsed] = (), delete: Iterable[tuple[Kind, str]] = ()) -> None:
        """Make all of the changes, on disk, or raise sqlite3.Error and make none."""
        with self._transaction():
            self._put(put)
            self._connection.executemany(
                "DELETE FROM objects WHERE resource = ? AND key = ?",
                [(kind.resource, key) for kind, key in delete],
            )

    def close(self) -> None:
        self._connection.close()

    def _prepare(self, seed: Callable[[], Iterable[Parsed]]) -> None:
        execute = self._connection.execute
        execute("PRAGMA locking_mode = EXCLUSIVE")  # The lock is kept until the process ends.
        (version,), (owner,) = (
            execute(f"PRAGMA {n}").fetchone() for n in ("user_version", "application_id")
        )
        self.is_new = not (owner or version or execute("SELECT 1 FROM sqlite_master").fetchone())
        if not self.is_new and owner != APPLICATION_ID:
            raise self._fault("is another program's database; choose another path")
        if version > len(MIGRATIONS):
            raise self._fault(f"has format {version}, from a newer Moorage; upgrade to open it")
        execute("PRAGMA journal_mode = WAL")
        execute("PRAGMA synchronous = FULL")
        with self._transaction():
            for number, migration in enumerate(MIGRATIONS[version:], version + 1):
                execute(migration)
                execute(f"PRAGMA user_version = {number}")
            if self.is_new:
                execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._put(seed())

    def _put(self, objects: Iterable[Parsed]) -> None:
        statement = "INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?)"
        self._connection.executemany(statement, map(Row.of, objects))

    def _parse(self, row: Row, by_resource: dict[str, Kind]) -> Parsed | None:
        try:
            parsed = parse_as(by_resource[row.resource], orjson.loads(row.manifest))
        except (InvalidInput, orjson.JSONDecodeError) as error:
            raise self._fault(f"{row.resource} {row.key} is damaged: {error}") from None
        if isinstance(parsed, Pod):
            parsed.spec_hash = row.spec_hash
        return parsed

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise self._fault("is in use by another process; only one may own it") from None
            raise self._fault(f"cannot be used for state: {error}") from None

    def _fault(self, message: str) -> InvalidInput:
        return InvalidInput([Fault((), message, str(self.path))])

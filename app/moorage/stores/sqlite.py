"""The `Database` of `--state`: a SQLite file that one process owns."""

import asyncio
import logging
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import orjson

from moorage.documents.faults import Fault, InvalidInput
from moorage.errors import NotStored
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed, Resource
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.stores.interfaces import Change

log = logging.getLogger("moorage.state")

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

_DAMAGE = (InvalidInput, ValueError, LookupError, TypeError, AttributeError)


class _Row(NamedTuple):
    resource: str
    key: str
    manifest: str
    spec_hash: str = ""

    @classmethod
    def of(cls, parsed: Parsed) -> "_Row":
        if isinstance(parsed, Pod):
            return cls(kinds.POD.resource, parsed.key, parsed.as_json().decode(), parsed.spec_hash)
        if isinstance(parsed, Node):
            return cls(kinds.NODE.resource, parsed.name, parsed.json.decode())
        return cls(parsed.kind.resource, parsed.key, orjson.dumps(parsed.manifest).decode())

    def parsed(self, kind: Kind) -> Parsed:
        manifest = orjson.loads(self.manifest)
        if kind is kinds.NODE:
            return Node.parse(manifest)
        if kind is not kinds.POD:
            return Resource(kind, kind.parse(manifest))
        # It is not judged as input again: a pod that was acknowledged keeps its room.
        pod = Pod(manifest).compacted()
        pod.spec_hash = self.spec_hash
        return pod


class Sqlite:
    """A state file, locked for as long as it is open."""

    def __init__(self, path: Path, seed: Callable[[], Iterable[Parsed]]) -> None:
        """Open the file, or make it from `seed`. Raise InvalidInput if it cannot be used."""
        self.path = path
        self.is_new = False
        # One thread writes and closes, so the connection is never closed under a write.
        self._thread = ThreadPoolExecutor(1, "state")
        with self._explained():
            self._connection = sqlite3.connect(
                path.absolute(), timeout=0, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(seed)
            except BaseException:
                self._connection.close()
                raise

    def objects(self, kinds: list[Kind]) -> Iterator[Parsed]:
        """Yield the objects of these kinds. Others stay in the file, for when they are wanted."""
        by_resource = {kind.resource: kind for kind in kinds}
        query = "SELECT resource, key, manifest, spec_hash FROM objects WHERE resource IN ({})"
        with self._explained():
            rows = self._connection.execute(
                query.format(",".join("?" * len(by_resource))), list(by_resource)
            )
            for row in map(_Row._make, rows):
                try:
                    yield row.parsed(by_resource[row.resource])
                except _DAMAGE as error:
                    raise self._fault(f"{row.resource} {row.key} is damaged: {error}") from None

    async def write(self, change: Change) -> None:
        """Make all of a change, on disk, or raise NotStored and make none of it."""
        try:
            await asyncio.wrap_future(self._thread.submit(self._write, change))
        except sqlite3.Error as error:
            log.error("cannot write %s: %s", self.path, error)
            message = f"the state file cannot be written ({error}); nothing changed"
            raise NotStored(message) from None

    async def close(self) -> None:
        """Let a write that is under way finish, and then give up the file."""
        await asyncio.wrap_future(self._thread.submit(self._connection.close))

    def _write(self, change: Change) -> None:
        with self._transaction():
            self._put(change.put)
            self._connection.executemany(
                "DELETE FROM objects WHERE resource = ? AND key = ?",
                [(kind.resource, key) for kind, key in change.delete],
            )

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
        self._connection.executemany(statement, map(_Row.of, objects))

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
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith("SQLITE_BUSY"):
                raise self._fault("is in use by another process; only one may own it") from None
            is_access = name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR"))
            cause = (is_access and _why_unwritable(self.path)) or error
            raise self._fault(f"cannot be used for state: {cause}") from None

    def _fault(self, message: str) -> InvalidInput:
        return InvalidInput([Fault((), message, str(self.path))])


def _why_unwritable(path: Path) -> str | None:
    """Ask the operating system, since SQLite says "unable to open" whatever the cause."""
    what = "it"
    try:
        if path.exists():
            path.open("r+b").close()
        what = "its folder"  # The journal goes there.
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        return f"{what} cannot be written: {error.strerror}"
    return None

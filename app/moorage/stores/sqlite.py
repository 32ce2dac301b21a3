"""The `Database` of `--state`: a SQLite file that one process owns."""

import asyncio
import logging
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from moorage.documents.faults import Fault, InvalidInput
from moorage.errors import NotStored
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed
from moorage.stores.interfaces import Change, Leases, Position, Snapshot
from moorage.stores.leases import LocalLeases
from moorage.stores.rows import Row, RowSeed, first_revision, objects_of, rows_of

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
    "ALTER TABLE objects ADD COLUMN lease_seconds REAL NOT NULL DEFAULT 0",
)


class Sqlite:
    """A state file. Others may read it, but none can open it like this until it is closed."""

    def __init__(self, path: Path, seed: RowSeed) -> None:
        """Open the file, or make it from `seed`. Raise InvalidInput if it cannot be used."""
        self.path, self.place = path, str(path)
        self.is_new = False
        # One thread writes and closes, so the connection is never closed under a write.
        self._thread = ThreadPoolExecutor(1, "state")
        with _explained(path), ExitStack() as opened:
            self._connection = opened.enter_context(closing(_connect(path)))
            _format_of(self._connection, path)  # Another program's file gets no lock beside it.
            owner = opened.enter_context(closing(_connect(lock_of(path))))
            owner.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            self._prepare(seed)
            leased = "SELECT resource, key, lease_seconds FROM objects WHERE lease_seconds"
            self._seconds = {(r, key): n for r, key, n in self._connection.execute(leased)}
            self._opened = opened.pop_all()
        self._leases = LocalLeases(self._seconds)
        self.leases: Leases = self._leases

    async def load(self, kinds: list[Kind]) -> Snapshot:
        """Return the objects of these kinds. Others stay in the file, for when they are wanted."""
        return Snapshot(Position(first_revision()), self._objects(kinds), self._seconds)

    async def write(self, change: Change, before: Position, after: Position) -> None:
        """Make all of a change, on disk, or raise NotStored and make none of it."""
        try:
            await asyncio.wrap_future(self._thread.submit(self._write, change))
        except sqlite3.Error as error:
            log.error("cannot write %s: %s", self.path, error)
            message = f"the state file cannot be written ({error}); nothing changed"
            raise NotStored(message) from None
        self._leases.follow(change)

    async def close(self) -> None:
        """Let a write that is under way finish, and then give up the file."""
        await asyncio.wrap_future(self._thread.submit(self._opened.close))

    def _objects(self, kinds: list[Kind]) -> Iterator[Parsed]:
        query = f"SELECT * FROM objects WHERE resource IN ({','.join('?' * len(kinds))})"
        with _explained(self.path):
            rows = self._connection.execute(query, [kind.resource for kind in kinds])
            yield from objects_of(map(Row._make, rows), kinds, self.place)

    def _write(self, change: Change) -> None:
        with self._transaction():
            self._put(rows_of(change))
            self._connection.executemany(
                "DELETE FROM objects WHERE resource = ? AND key = ?",
                [(kind.resource, key) for kind, key in change.delete],
            )

    def _prepare(self, seed: RowSeed) -> None:
        execute, version = self._connection.execute, _format_of(self._connection, self.path)
        self.is_new = not version
        execute("PRAGMA journal_mode = WAL")
        execute("PRAGMA synchronous = FULL")
        with self._transaction():
            for number, migration in enumerate(MIGRATIONS[version:], version + 1):
                execute(migration)
                execute(f"PRAGMA user_version = {number}")
            if self.is_new:
                execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._put(seed())

    def _put(self, rows: Iterable[Row]) -> None:
        self._connection.executemany("INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield


def lock_of(path: Path) -> Path:
    """Return the file that a state file's owner has locked."""
    return Path(f"{path.resolve()}-lock")


def rows_in_file(path: Path) -> list[Row]:
    """Return every object of a state file of any format, as it is at one moment."""
    if not path.is_file():
        raise _fault(path, "is not a file")
    with _explained(path), closing(sqlite3.connect(path.absolute())) as connection:
        if not _format_of(connection, path):
            raise _fault(path, "holds no state of Moorage's")
        return [Row(*each) for each in connection.execute("SELECT * FROM objects")]


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(
        path.absolute(), timeout=0, isolation_level=None, check_same_thread=False
    )


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    """Return 0 for an empty file."""
    (version,), (owner,) = (
        connection.execute(f"PRAGMA {name}").fetchone()
        for name in ("user_version", "application_id")
    )
    has_content = owner or version or connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    if has_content and owner != APPLICATION_ID:
        raise _fault(path, "is another program's database; choose another path")
    if version > len(MIGRATIONS):
        raise _fault(path, f"has format {version}, from a newer Moorage; upgrade to open it")
    return int(version)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith("SQLITE_BUSY"):
            raise _fault(path, "is in use by another process; only one may own it") from None
        is_access = name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR"))
        cause = (is_access and _why_unwritable(path)) or error
        raise _fault(path, f"cannot be used for state: {cause}") from None


def _fault(path: Path, message: str) -> InvalidInput:
    return InvalidInput([Fault((), message, str(path))])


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

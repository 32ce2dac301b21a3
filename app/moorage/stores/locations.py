"""What `--state` and `copy-state` name: a SQLite file, or a PostgreSQL database."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from moorage.documents.faults import Fault, InvalidInput, invalid
from moorage.stores.rows import Row, RowSeed
from moorage.stores.sqlite import Sqlite, lock_of, rows_in_file
from moorage.stores.standalone import WAITER

if TYPE_CHECKING:
    from moorage.stores.postgres import Postgres

_URL = re.compile(r"\s*([A-Za-z][\w+.-]+):/")
_CREDENTIALS = re.compile(r"password\s*=|^[^/]+:.*@|^postgres(ql)?[:/]/.*@", re.IGNORECASE)


def file_of(location: str) -> Path | None:
    """Return the file that a location names, or None if it is a PostgreSQL URL."""
    if not (url := _URL.match(location)):
        if _CREDENTIALS.search(location):  # As a file's name, it would be shown.
            raise invalid("write the database as a URL, postgresql://user:password@host/database")
        return Path(location)
    if not location.startswith(("postgresql://", "postgres://")):
        raise invalid(
            f"a URL must begin with postgresql://, not {url[0]!r}; a file needs only its path"
        )
    return None


def open_database(location: str, seed: RowSeed | None) -> "Sqlite | Postgres":
    """Return the database at a location. If it is new, it begins with `seed`."""
    if path := file_of(location):
        return Sqlite(path, seed or tuple)
    return _postgres(location, seed)


async def copy_state(source: str, target: str) -> list[Row]:
    """Copy a state as it is at one moment to a place that has none, and return what was copied."""
    if (path := file_of(target)) and path.exists():
        raise _occupied(str(path), "exists")
    rows = [row for row in await _rows_at(source) if row.resource != WAITER.resource]
    database = open_database(target, lambda: rows)
    try:
        if not isinstance(database, Sqlite):
            await database.prepare()
        if not database.is_new:
            raise _occupied(database.place, "has state already")
    finally:
        await database.close()
    if path:  # No service has had the new file yet.
        lock_of(path).unlink()
    return rows


async def _rows_at(location: str) -> list[Row]:
    if path := file_of(location):
        return rows_in_file(path)
    database = _postgres(location, None)
    try:
        return await database.rows()
    finally:
        await database.close()


def _postgres(location: str, seed: RowSeed | None) -> "Postgres":
    from moorage.stores.postgres import Postgres  # Other runs are spared the driver's import.

    return Postgres(location, seed)


def _occupied(place: str, how: str) -> InvalidInput:
    return InvalidInput([Fault((), f"{how}, and copy-state overwrites nothing", place)])

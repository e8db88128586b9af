"""The journal's schema, and how its file is recognised and opened.

Only SQLite may open the file. On POSIX, closing any other descriptor of it drops all of the process's locks on it.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from morrow.errors import InputError

SUFFIXES = (".db", ".sqlite", ".sqlite3")
APPLICATION_ID = int.from_bytes(b"MRWJ")
VERSION = 1
OWNER_ONLY = 0o600
BUSY_SECONDS = 5  # how long to wait for another connection's lock
MIN_DATABASE_BYTES = 512  # SQLite would take a file of one byte for an empty database

# Times are microseconds since 1970, in UTC. Spans and facts are JSON.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    digest INTEGER NOT NULL,    -- a hash of the text
    text TEXT NOT NULL,
    time INTEGER NOT NULL,      -- when the text was written
    received INTEGER NOT NULL,  -- when the server last received the text
    model TEXT,                 -- NULL in a row that came as feedback and was never answered
    top_label TEXT,             -- also where the model abstained
    confidence REAL,
    abstained INTEGER,
    predicted_spans TEXT,
    label TEXT,
    spans TEXT,
    labelled INTEGER,           -- when the current label or spans arrived
    arrival INTEGER,            -- their place in the order of arrival; NULL without either
    UNIQUE (id, digest)
);
CREATE INDEX IF NOT EXISTS unlabelled_by_age ON entries (received) WHERE arrival IS NULL;
CREATE INDEX IF NOT EXISTS labelled_by_age ON entries (labelled) WHERE arrival IS NOT NULL;
CREATE INDEX IF NOT EXISTS labelled_by_arrival ON entries (arrival) WHERE arrival IS NOT NULL;
CREATE TABLE IF NOT EXISTS models (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, facts TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS state (arrivals INTEGER NOT NULL, revision INTEGER NOT NULL, unerased INTEGER NOT NULL);
INSERT INTO state SELECT 0, 0, 0 WHERE NOT EXISTS (SELECT * FROM state);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
# In WAL mode, readers do not block the writer, and FULL syncs each commit. macOS also needs fullfsync for that.
_PRAGMAS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = ON;
"""


def is_journal(path: Path) -> bool:
    with _as_input_error(path):
        return bool(_version(path))


def require_journal(path: Path) -> None:
    if not is_journal(path):
        raise InputError(f"{path} is not a Morrow journal. Give a file that `morrow serve --journal` wrote.")


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a journal read-only. A server may be writing to it."""
    require_journal(path)
    with _as_input_error(path), closing(_connect(path, "ro")) as database:
        yield database


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Open or create a journal, and make it private to its owner. Any other file is left as it is."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} cannot be a journal. End its name with one of {', '.join(SUFFIXES)}.")
    real = path.resolve()  # SQLite puts the -wal and -shm files beside a link's target
    real.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        real.touch(OWNER_ONLY, exist_ok=False)
    if (version := _version(path)) is None:
        raise InputError(f"{path} is not a Morrow journal, so it was left alone. Give --journal another file.")
    for ending in ("", "-wal", "-shm"):  # those that SQLite creates later take the mode of the first
        with suppress(FileNotFoundError):
            Path(f"{real}{ending}").chmod(OWNER_ONLY)
    database = _connect(path, "rw")
    try:
        database.executescript(_PRAGMAS if version else _PRAGMAS + _SCHEMA)
    except sqlite3.Error:
        database.close()
        raise
    return database


def _version(path: Path) -> int | None:
    """Return a journal's format version, 0 for an empty file or database, and None for anything else."""
    if not path.is_file():
        return None
    if (size := path.stat().st_size) < MIN_DATABASE_BYTES:
        return None if size else 0
    try:
        with closing(_connect(path, "ro")) as database:
            application, version, tables = database.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
            ).fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return None
        raise
    if application != APPLICATION_ID:
        return None if application or tables else 0
    if version > VERSION:
        raise InputError(f"{path} is a journal from a newer version of Morrow. Upgrade Morrow.")
    return version


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.resolve().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(
            f"{path} cannot be read ({error}). Read it as its owner, in a folder that you can write to. "
            "If it is damaged, restore it from a backup."
        ) from None

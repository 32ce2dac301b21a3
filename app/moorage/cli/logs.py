"""Logs on stderr: a JSON object a line, or plain text on a terminal."""

import logging
import sys
from enum import StrEnum

import orjson

from moorage.documents.faults import printable
from moorage.framework.history import timestamp


class Level(StrEnum):
    """The values of `--log-level`."""

    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": timestamp(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "plugin": getattr(record, "plugin", None),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        texts = {k: v.encode(errors="replace").decode() for k, v in line.items() if v is not None}
        return orjson.dumps(texts).decode()


def printable_lines(text: str) -> str:
    """Return text with its control characters escaped, except for its line breaks."""
    return "\n".join(map(printable, text.split("\n")))


class _ForTerminal(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def escape_unconfigured() -> None:
    """Escape control characters in the warnings of the commands that set up no log."""
    if logging.lastResort:
        logging.lastResort.setFormatter(_ForTerminal("warning: %(message)s"))


def configure(level: Level) -> None:
    """Send Moorage's log to stderr, from this level up."""
    handler = logging.StreamHandler()
    plain = _ForTerminal("%(levelname)s %(message)s")
    handler.setFormatter(plain if sys.stderr.isatty() else _AsJson())
    # Libraries stay at warnings: below that, some log headers and bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("moorage").setLevel(level.upper())

"""Between node names in JSON and rows, without a Python object for each name.

Parsing 5,000 names and looking each up in a dict takes longer than deciding among them.
"""

import numpy as np
import orjson

from moorage.cluster.columns import Array, Rows
from moorage.sdk import Ints

_WORD = 8
_MOST_TABLES = 4
_SHORT_LIST = 8 * 1024  # Below this many bytes, a dict is quicker.
_TWO_DIGITS = np.frombuffer(b"".join(b"%2d" % score for score in range(100)), np.uint16)


class _Padded:
    """Texts as rows of one width, filled with NULs, which JSON never holds."""

    def __init__(self, texts: list[bytes], unit: int, end: bytes = b"") -> None:
        self.width = -(-max(map(len, texts), default=1) // unit) * unit
        self._has_padding = any(len(text) < self.width for text in texts)
        joined = b"".join(text.ljust(self.width, b"\0") + end for text in texts)
        self.rows = np.frombuffer(joined, f"u{unit}").reshape(-1, (self.width + len(end)) // unit)

    def as_list(self, rows: Array) -> bytes:
        text = rows.tobytes().translate(None, b"\0") if self._has_padding else rows.tobytes()
        return b"".join((b"[", memoryview(text)[:-1], b"]"))


class NameCodec:
    """Valid for one set of nodes in one order: get it with `table.by_membership(NameCodec)`."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._row_of = {name: row for row, name in enumerate(self.names)}
        quoted = list(map(orjson.dumps, self.names))
        tokens = [name + b"," for name in quoted]
        self._names, self._words = _Padded(tokens, 1), _Padded(tokens, _WORD)
        self._hosts = _Padded([b'{"Host":%b,"Score":' % name for name in quoted], 2, b"00},")
        width = self._words.width
        self._masks = _Padded([b"\xff" * length for length in range(width + 1)], _WORD).rows
        self._tables = _hash_tables(self._words.rows)
        self._last_written: tuple[bytes, Rows] | None = None

    def rows_of(self, listed: bytes) -> Rows | None:
        """Read `["a","b"]`. Return None if that is anything but compact JSON of known names."""
        if self._last_written and self._last_written[0] == listed:
            return self._last_written[1]  # Prioritize brings back what filter passed.
        if len(listed) < _SHORT_LIST:
            return self._looked_up(listed)
        width, known = self._words.width, self._words.rows
        text = b"".join((b",", memoryview(listed)[1:-1], b",", bytes(width)))
        commas = (np.frombuffer(text, np.uint8) == ord(",")).nonzero()[0]
        if len(commas) > len(known) + 1:
            return None
        windows = np.ndarray(len(text) - width, f"V{width}", text, offset=1, strides=1)
        words = windows[commas[:-1]].view(np.uint64).reshape(len(commas) - 1, -1)
        words &= self._masks.take(commas[1:] - commas[:-1], 0, mode="clip")
        rows, unsolved = np.empty(len(words), np.intp), np.arange(len(words))
        for factors, shift, table in self._tables:
            guess = table.take(_slots(words, factors, shift))
            rows[unsolved] = guess
            wrong = (known.take(guess, 0) != words).ravel().nonzero()[0] // len(factors)
            if not len(wrong):
                return rows
            wrong = wrong[np.append(True, wrong[1:] != wrong[:-1])]
            unsolved, words = unsolved[wrong], words[wrong]
        return None

    def _looked_up(self, listed: bytes) -> Rows | None:
        try:
            return np.array([self._row_of[name] for name in orjson.loads(listed)], np.intp)
        except (orjson.JSONDecodeError, KeyError, TypeError):
            return None

    def name_list(self, rows: Rows) -> bytes:
        self._last_written = self._names.as_list(self._names.rows.take(rows, 0)), rows
        return self._last_written[0]

    def host_priorities(self, rows: Rows, scores: Ints, unknown: list[str]) -> bytes:
        if unknown or scores.max(initial=0) >= len(_TWO_DIGITS):
            names = [*map(self.names.__getitem__, rows.tolist()), *unknown]
            hosts = zip(names, scores.tolist() + [0] * len(unknown), strict=True)
            return orjson.dumps([{"Host": name, "Score": score} for name, score in hosts])
        entries = self._hosts.rows.take(rows, 0)
        entries[:, -2] = _TWO_DIGITS.take(scores)
        return self._hosts.as_list(entries)


def _hash_tables(words: Array) -> list[tuple[Array, int, Array]]:
    """Each table holds the names that collided in the one before."""
    rng, rows = np.random.default_rng(0), np.arange(len(words))
    tables: list[tuple[Array, int, Array]] = []
    while len(rows) and len(tables) < _MOST_TABLES:
        bits = max(len(rows).bit_length() + 4, 12)
        factors = rng.integers(0, 2**64, [words.shape[1]], np.uint64) | 1
        slots = _slots(words[rows], factors, 64 - bits)
        table = np.zeros(2**bits, np.int32)
        table[slots] = rows
        tables.append((factors, 64 - bits, table))
        rows = rows[table[slots] != rows]
    return tables


def _slots(words: Array, factors: Array, shift: int) -> Rows:
    total = words[:, 0] * factors[0]
    for column in range(1, len(factors)):
        total += words[:, column] * factors[column]
    total >>= shift
    slots: Rows = total.view(np.intp)
    return slots

"""Reading and writing lists of node names in JSON, as rows of the node table."""

from collections.abc import Mapping

import numpy as np
import orjson

from moorage.cluster.columns import Array, Rows
from moorage.documents.source import load_json
from moorage.sdk import Ints

# Building the arrays costs about as much as they save on this many lists of every name.
_PAYS_AFTER = 8
_FEW_BYTES = 1024
_HIGHEST_SCORE = 99
_WORD, _COMMA = 8, ord(",")
_TRIES = 6  # Names follow patterns, so some hash functions suit them far better than others.
_TWO_DIGITS = np.frombuffer(b"".join(b"%2d" % n for n in range(_HIGHEST_SCORE + 1)), np.uint16)


class NameCodec:
    """Translates between names in JSON and rows, for one set of nodes in one order.

    Get it with `table.by_membership(NameCodec)`. It starts out plain, so that nodes which come
    and go cause no work that is soon thrown away.
    """

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._arrays: _NameArrays | None = None
        self._read_plainly = 0
        self._last: tuple[bytes, Rows] | None = None

    def speed_up(self) -> None:
        """Build the arrays now, and not only once they have proved worth it."""
        self._arrays = self._arrays or _NameArrays(self.names)

    def rows_of(self, listed: bytes, row_of: Mapping[str, int]) -> Rows | None:
        """Read `["a","b"]`. Return None if that is anything but JSON of known names."""
        if self._last and self._last[0] == listed:
            return self._last[1]  # Prioritize brings back what filter passed.
        if self._read_plainly > _PAYS_AFTER * len(self.names):
            self.speed_up()
        try:
            if self._arrays and len(listed) > _FEW_BYTES:
                rows = self._arrays.rows_of(listed, row_of)
            else:
                rows = np.fromiter(map(row_of.__getitem__, load_json(listed)), np.intp)
                self._read_plainly += len(rows)
        except (KeyError, TypeError, ValueError):
            return None
        self._last = listed, rows
        return rows

    def name_list(self, rows: Rows) -> bytes:
        """Return the names of these rows as a JSON list."""
        if not (self._last and self._last[1] is rows):  # Usually every node passes.
            arrays = self._arrays
            listed = arrays.name_list(rows) if arrays else orjson.dumps(self.names_of(rows))
            self._last = listed, rows
        return self._last[0]

    def names_of(self, rows: Rows) -> list[str]:
        """Return the names of these rows."""
        return list(map(self.names.__getitem__, rows.tolist()))

    def host_priorities(self, rows: Rows, scores: Ints, unknown: list[str]) -> bytes:
        """Return the reply to prioritize. Unknown nodes get 0."""
        if self._arrays and len(rows) and not unknown and scores[scores.argmax()] <= _HIGHEST_SCORE:
            return self._arrays.host_priorities(rows, scores)
        names, numbers = self.names_of(rows) + unknown, scores.tolist() + [0] * len(unknown)
        hosts = zip(names, numbers, strict=True)
        return orjson.dumps([{"Host": name, "Score": score} for name, score in hosts])


class _Padded:
    """Texts as rows of one width, filled with NULs, which JSON never holds."""

    def __init__(self, texts: list[bytes], unit: int, end: bytes = b"") -> None:
        self.width = -(-max(map(len, texts), default=1) // unit) * unit
        padding = self.width * len(texts) - sum(map(len, texts))
        # Taking NULs out is slow. Before an `end` a few spaces can stay instead.
        self._has_padding = padding > (2 * len(texts) if end else 0)
        filler = b" " if end and not self._has_padding else b"\0"
        joined = b"".join(text.ljust(self.width, filler) + end for text in texts)
        self.rows = np.frombuffer(joined, f"u{unit}").reshape(-1, (self.width + len(end)) // unit)

    def as_list(self, rows: Array) -> bytes:
        text = rows.tobytes().translate(None, b"\0") if self._has_padding else rows.tobytes()
        return b"".join((b"[", memoryview(text)[:-1], b"]"))


class _NameArrays:
    """The names as arrays of bytes, without a Python object for each.

    Parsing 5,000 names and looking each up in a dict takes longer than deciding among them.
    """

    def __init__(self, names: list[str]) -> None:
        quoted = list(map(orjson.dumps, names))
        tokens = [name + b"," for name in quoted]
        self._names, self._words = _Padded(tokens, 1), _Padded(tokens, _WORD)
        self._hosts = _Padded([b'{"Host":%b,"Score":' % name for name in quoted], 2, b"00},")
        width, words = self._words.width, self._words.rows
        self._masks = _Padded([b"\xff" * length for length in range(width + 1)], _WORD).rows
        self._window = np.dtype(f"V{width}")
        # A hash table with no answer to collisions: what it finds is checked.
        bits = len(names).bit_length() + 4
        self._shift = np.uint64(64 - bits)
        tried = np.random.default_rng(0).integers(0, 2**64, (_TRIES, width // _WORD), np.uint64) | 1
        self._factors = max(tried, key=lambda each: len(np.unique(self._slots(words, each))))
        self._table = np.zeros(2**bits, np.min_scalar_type(len(names)))
        self._table[self._slots(words, self._factors)] = np.arange(len(names))

    def rows_of(self, listed: bytes, row_of: Mapping[str, int]) -> Rows:
        """Read `["a","b"]`. Raise KeyError, TypeError or ValueError unless all are known names."""
        width, known = self._words.width, self._words.rows
        text = b"".join((b",", memoryview(listed)[1:-1], b",", bytes(width)))
        commas = (np.frombuffer(text, np.uint8) == _COMMA).nonzero()[0]
        if len(commas) > len(known) + 1:
            raise ValueError("there are more names than nodes")
        starts, ends = commas[:-1], commas[1:]
        windows = np.ndarray(len(text) - width, self._window, text, 1, (1,))
        words = windows[starts].view(np.uint64).reshape(len(starts), -1)
        words &= self._masks.take(ends - starts, 0, mode="clip")
        rows: Rows = self._table.take(self._slots(words, self._factors)).astype(np.intp)
        wrong = (known.take(rows, 0) != words).ravel().nonzero()[0] // words.shape[1]
        if len(wrong):  # Up to one name in thirty lost its slot to another.
            spans = map(slice, (starts.take(wrong) + 1).tolist(), ends.take(wrong).tolist())
            names = map(orjson.loads, map(text.__getitem__, spans))
            rows[wrong] = list(map(row_of.__getitem__, names))
        return rows

    def name_list(self, rows: Rows) -> bytes:
        return self._names.as_list(self._names.rows.take(rows, 0))

    def host_priorities(self, rows: Rows, scores: Ints) -> bytes:
        entries = self._hosts.rows.take(rows, 0)
        entries[:, -2] = _TWO_DIGITS.take(scores)
        return self._hosts.as_list(entries)

    def _slots(self, words: Array, factors: Array) -> Rows:
        total = words[:, 0] * factors[0]
        for column in range(1, len(factors)):
            total += words[:, column] * factors[column]
        total >>= self._shift
        slots: Rows = total.view(np.intp)
        return slots

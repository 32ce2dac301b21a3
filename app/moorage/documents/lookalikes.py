"""Characters that come with text pasted from a web page, and pass for others or for nothing."""

import re
import unicodedata

_SPACES = r"\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
_INVISIBLE = r"\xad\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
_PUNCTUATION = r"\u2010-\u2015\u2212\u2018-\u201f\uff0c\uff1a"  # Dashes, quotes, comma and colon.
_CYRILLIC = r"\u0400-\u04ff"
_MARK = f"[{_SPACES}{_INVISIBLE}{_PUNCTUATION}]"

_ANY = re.compile(f"{_MARK}|(?<=[A-Za-z])[{_CYRILLIC}]|[{_CYRILLIC}](?=[A-Za-z])")
_IN_SYNTAX = re.compile(rf"[ -]*([\w./-]+:? *)?{_MARK}", re.ASCII)


def lookalike_in(text: str) -> str | None:
    """Name the first such character of a text, as in "a no-break space (U+00A0)"."""
    if text.isascii() or not (found := _ANY.search(text)):
        return None
    name = unicodedata.name(found[0], "character").lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(found[0]):04X})"


def lookalike_in_syntax(line: str) -> str | None:
    """Name such a character where a line of YAML has its indentation, dash, key or colon."""
    found = _IN_SYNTAX.match(line)
    return lookalike_in(found[0]) if found else None

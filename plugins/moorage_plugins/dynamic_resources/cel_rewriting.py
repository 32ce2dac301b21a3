"""Redirecting the calls that the CEL library cannot serve as Kubernetes does.

It lets no overload be added to a function of its own, and no added function return an optional.
Its `substring` also refuses a range that reaches the end of the text.
"""

import re

_RAW = r"""[rR][bB]?(?:\"{3}.*?\"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')"""
_QUOTED = r"""(?P<quote>"{3}|'{3}|["'])(?:\\.|[^\\])*?(?:(?P=quote)|\Z)"""
_TOKEN = re.compile(rf"{_RAW}|{_QUOTED}|//[^\n]*|(?P<call>(?:\.\s*)?\w+)\s*\(|\w+|[()]", re.DOTALL)
_ADDRESSES = re.compile(r"\b(ip|cidr)\s*\(")

# By call, what opens it and what closes it.
_CALLS = {
    ".substring": (".substring_(", ")"),
    ".indexOf": (".indexOf_(", ")"),
    ".lastIndexOf": (".lastIndexOf_(", ")"),
    ".named": (".named_(", ")[?0]"),
    ".validate": (".validate_(", ")[?0]"),
}
_WITH_ADDRESSES = _CALLS | {"string": ("string(unwrapped_(", "))")}


def rewritten(expression: str) -> str:
    """Return an expression with those calls sent to `cel_functions`. Literals stay as they are."""
    calls, closings = _WITH_ADDRESSES if _ADDRESSES.search(expression) else _CALLS, []

    def replacement(token: re.Match[str]) -> str:
        if token["call"] or token[0] == "(":
            opening, closing = calls.get("".join((token["call"] or "").split()), (token[0], ")"))
            closings.append(closing)
            return opening
        return closings.pop() if token[0] == ")" and closings else token[0]

    return _TOKEN.sub(replacement, expression)

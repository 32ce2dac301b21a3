"""Words for amounts, selectors and unmet conditions, for the plugins' `refusal_detail`."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from moorage.sdk import Detail, Mask, Nodes, Selector
from moorage.sdk.kube import NodeSelector, Requirement

MOST_CONDITIONS = 8
_BYTE_UNITS = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}


def unmet(conditions: Iterable[tuple[str, Mask]], nodes: Nodes, sentence: str = "{}") -> Detail:
    """Return a detail that lists in `sentence`, for each node, the texts whose masks flag it."""
    bits, texts = np.zeros(len(nodes), np.int64), list[str]()
    for text, mask in islice((each for each in conditions if each[1].any()), MOST_CONDITIONS):
        bits[mask] |= 1 << len(texts)
        texts.append(text)

    def listed(value: int) -> str:
        flagged = dict.fromkeys(text for bit, text in enumerate(texts) if value >> bit & 1)
        return sentence.format(" and ".join(flagged)) if flagged else ""

    return Detail(bits, listed)


def cpus(millicores: int) -> str:
    """Return millicores as an exact number of CPUs, such as "2.5"."""
    return f"{millicores // 1000}.{millicores % 1000:03}".rstrip("0").rstrip(".")


def size(count: int, *, round_up: bool = False) -> str:
    """Return bytes in the largest binary unit that they fill, to two decimals, such as "1.5Gi".

    Round up what is wanted and not what is free, so that a shortfall never reads as enough.
    """
    power = max(count.bit_length() - 1, 0) // 10
    hundredths = -(-count * 100 >> 10 * power) if round_up else count * 100 >> 10 * power
    return f"{hundredths / 100:g}{_BYTE_UNITS[power]}"


def requirement_text(requirement: Requirement) -> str:
    """Return a requirement as `kubectl --selector` spells it."""
    key, operator, values = requirement
    if not key:  # What an absent, empty or malformed selector is read as.
        return "(an empty or malformed selector)"
    if operator in ("Exists", "DoesNotExist"):
        return key if operator == "Exists" else f"!{key}"
    if len(values) == 1:
        return f"{key}{_SIGNS[operator]}{values[0]}"
    return f"{key} {operator.lower()} ({','.join(values)})"


def selector_text(selector: Selector) -> str:
    """Return a label selector as `kubectl --selector` spells it."""
    return ",".join(map(requirement_text, selector.requirements)) or "any labels"


def terms_text(terms: NodeSelector) -> str:
    """Return a node selector's terms, of which any one must hold."""
    whole = (Selector(term.labels.requirements + term.fields.requirements) for term in terms)
    return " or ".join(map(selector_text, whole)) or "(no terms)"

"""Comparing answers, and counting what the comparisons covered."""

import re
from collections import Counter
from dataclasses import dataclass, field

_DEVICE_ERROR = 'running "DynamicResources" filter plugin: '
_DEVICE_REASONS = {"cannot allocate all claims", "resourceclaim not available on the node"}
# Moorage has its own CEL library, names no device, and names a claim that it made by its template.
_OWN_WORDS = (
    (r"(CEL runtime error: )(?!no such key).*", r"\1"),
    (r"cannot add device \S+", "cannot add a device"),
    (r"claim (template \S+?|\S+/ask-[\w-]+)(?=[:,] )", "its own claim"),
)


def differences(real, explained, ignored=()):
    """Yield a line for each way in which Moorage's explanation departs from the real answer."""
    if "error" in real:
        if explained["feasible"] or gist(real["error"]) != gist(error_in(explained)):
            yield f"kube-scheduler failed with {real['error']!r}; Moorage: {explained['message']!r}"
        return
    ours = {
        "feasible": sorted(row["node"] for row in explained["feasible"]),
        "reasons": dict(Counter(why for row in explained["rejected"] for why in row["reasons"])),
        "message": explained["message"],
    }
    for part, value in ours.items():
        if part in real and real[part] != value:
            yield f"{part}: kube-scheduler {real[part]}, Moorage {value}"
    if "scores" not in real or real["feasible"] != ours["feasible"]:
        return
    rows = explained["feasible"]
    for plugin in sorted({*real["scores"], *rows[0]["plugins"]}.difference(ignored)):
        # A plugin that skips a pod gives the same ranking as one that scores every node 0.
        wanted = {row["node"]: real["scores"].get(plugin, {}).get(row["node"], 0) for row in rows}
        got = {row["node"]: row["plugins"].get(plugin, 0) for row in rows}
        if wanted != got:
            yield f"{plugin}: kube-scheduler {wanted}, Moorage {got}"


def error_in(explained):
    """Return the reason that Moorage gives where kube-scheduler's attempt would fail, or ""."""
    reasons = (why for row in explained["rejected"] for why in row["reasons"])
    return next((why for why in reasons if why.startswith(_DEVICE_ERROR)), "")


def gist(error):
    """Return an error without the words that the two programs need not share."""
    for pattern, replacement in _OWN_WORDS:
        error = re.sub(pattern, replacement, error)
    return error


@dataclass
class Report:
    outcomes: Counter = field(default_factory=Counter)
    reasons: Counter = field(default_factory=Counter)
    scorers: Counter = field(default_factory=Counter)
    features: Counter = field(default_factory=Counter)
    split: Counter = field(default_factory=Counter)
    """By feature, the decisions in which some nodes fit and others lack the devices."""
    by_chance: int = 0
    """Decisions that agreed only node by node, and perhaps only on asking again."""
    differences: list = field(default_factory=list)

    @property
    def compared(self):
        return self.outcomes.total()

    def add(self, where, ask, found, ignored=()):
        """`found` has each difference, with the form of the pod that showed it."""
        self._count(ask, ignored)
        name = ask["pod"]["metadata"]["name"]
        self.differences += [
            f"{where}, {name}{' as typed' if form == 'manifest' else ''}: {line}"
            for line, form in found.items()
        ]

    def count_devices(self, real, features):
        self.features.update(features := {"any", *features})
        if real.get("feasible") and not _DEVICE_REASONS.isdisjoint(real["reasons"]):
            self.split.update(features)

    def _count(self, real, ignored):
        fitting = min(len(real.get("feasible", ())), 2)
        outcome = ("no node fits", "one node fits", "several nodes fit")[fitting]
        self.outcomes["the attempt fails" if "error" in real else outcome] += 1
        reasons = [gist(real["error"])] if "error" in real else real["reasons"]
        self.reasons.update(set(map(_general, reasons)))
        self.scorers.update(
            plugin
            for plugin, scores in real.get("scores", {}).items()
            if plugin not in ignored and len(set(scores.values())) > 1
        )

    def __str__(self):
        tables = {
            "Decisions in which": self.outcomes,
            "Decisions that gave each reason": self.reasons,
            "Decisions in which each scorer told nodes apart": self.scorers,
        }
        lines = []
        for title, counts in tables.items():
            if counts:
                lines += [f"{title}:", *(f"{n:8} {name}" for name, n in counts.most_common()), ""]
        if self.features:
            lines.append("Decisions with each feature, and those where devices told nodes apart:")
            lines += [f"{n:8}{self.split[f]:8} {f}" for f, n in sorted(self.features.items())]
            lines += ["", f"{self.by_chance} decisions were compared node by node"]
        total = f"{self.compared} decisions compared, {len(self.differences)} differences"
        return "\n".join([*lines, *self.differences, total])


def _general(reason):
    reason = re.sub(r"(?<=pool )\S+(?= is)|(?<= name )\S+|(?<=#)\d|\b[ro]\d\b", "N", reason)
    reason = re.sub(r"its own claim|claim \S+(?=[:,] )", "claim NAME", reason)
    reason = re.sub(r"devices \d+", "devices N", reason.replace(_DEVICE_ERROR, "error: "))
    return re.sub(r'"[^"]*"|\S*\b(ask|claim|volume)-\d+[\w-]*', "NAME", reason)

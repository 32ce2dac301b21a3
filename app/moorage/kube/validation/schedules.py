"""The plain mistakes in a CronJob's schedule. Moorage never works out when one runs."""

import re

_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 6))
_NUMBERS = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?(?:/[0-9]+)?")


def schedule_problem(schedule: str) -> str | None:
    """Say why the API server would refuse a schedule, if its length or a number shows that."""
    if schedule.startswith(("@", "TZ=", "CRON_TZ=")):  # An existing CronJob may keep its zone.
        return None
    if len(fields := schedule.split()) != len(_RANGES):
        return f"expected exactly {len(_RANGES)} fields, found {len(fields)}"
    for field, (least, most) in zip(fields, _RANGES, strict=True):
        for match in filter(None, map(_NUMBERS.fullmatch, field.split(","))):
            first, last = int(match[1]), int(match[2] or match[1])
            if first < least:
                return f"beginning of range ({first}) below minimum ({least})"
            if last > most:
                return f"end of range ({last}) above maximum ({most})"
    return None

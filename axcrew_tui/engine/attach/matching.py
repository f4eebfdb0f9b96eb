"""What makes two requests of a program the same, though they were made at different times."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from axcrew_tui.engine.base.secrets import STAND_IN

_DAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DATE = (
    rf"(?:{_DAY},? )?(?:\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{{4}}"
    rf"|{_MONTH} {{1,2}}\d\d?(?:st|nd|rd|th)?(?:,? \d{{4}}|(?= \d\d:))|\d\d? {_MONTH},? \d{{4}})"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}\b|0x[0-9a-f]{8,16}"
_CHANGING = re.compile(
    rf"\b(?:(?P<date>{_DATE})(?:[T ](?P<time>{_TIME})(?P<year> \d{{4}}\b)?)?|(?P<only_time>{_TIME})"
    rf"|(?P<id>{_ID})"
    r"|(?P<epoch>[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?\b)"  # since 1970, down to nanoseconds
    rf"|{STAND_IN}"
)
_CLOCK = re.compile(r"(\d+):(\d+)(?::(\d+)(?:[.,]\d+)?)?\s?([AP]M)?(?:(Z)|([+-]\d\d):?(\d\d))?")
_DATE_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%b %d %Y", "%d %b %Y", "%b %d")
_HOUR, _DAY_SECONDS = 3600, 86_400
_SLACK_SECONDS = 2


def steady(text: str) -> str:
    """Without dates, times, UUIDs, memory addresses and the stand-ins for secrets."""
    return _CHANGING.sub("…", text)


def utc_offset() -> int:
    return time.localtime().tm_gmtoff


class Run(NamedTuple):
    """When a request's values can have been made: from its program's start until it was sent."""

    start: float
    end: float
    utc_offset: int


def changed_ids(then: str, now: str, recorded: Run, current: Run) -> list[tuple[str, str]] | None:
    """None unless the texts differ only in ids, and in dates and times that have moved with the clock."""
    if then == now:
        return []
    olds, news = list(_CHANGING.finditer(then)), list(_CHANGING.finditer(now))
    if len(olds) != len(news) or steady(then) != steady(now):
        return None
    ids = []
    for old, new in zip(olds, news, strict=True):
        if old[0] == new[0] or "[" in (old[0][0], new[0][0]):
            continue
        if old["id"] and new["id"]:
            ids.append((old[0], new[0]))
        elif not _has_moved_with_clock(old, new, recorded, current):
            return None
    return ids


class _Reading(NamedTuple):
    form: tuple[str, bool]  # how its date is written, and whether it names its zone
    seconds: float
    precision: int


def _has_moved_with_clock(old: re.Match[str], new: re.Match[str], recorded: Run, current: Run) -> bool:
    pairs = ((a, b) for a in _readings(old) for b in _readings(new) if a.form == b.form)
    for then, now in pairs:
        (form, is_absolute), precision = then.form, max(then.precision, now.precision)
        zones = [(0, 0)] if is_absolute else [(0, 0), (recorded.utc_offset, current.utc_offset)]
        if precision == _DAY_SECONDS:  # a day may begin at any hour
            zones += [(hours * _HOUR, hours * _HOUR) for hours in range(24)]
        for was, is_now in zones:
            least = (current.start + is_now) // precision - (recorded.end + was) // precision
            most = (current.end + is_now) // precision - (recorded.start + was) // precision
            slack = 0 if precision == _DAY_SECONDS else _SLACK_SECONDS
            past_least = now.seconds - then.seconds - least * precision + slack
            if (
                0
                <= (past_least if form else past_least % _DAY_SECONDS)
                <= (most - least) * precision + 2 * slack
            ):
                return True
    return False


def _readings(value: re.Match[str]) -> Iterator[_Reading]:
    """Each way to read it: 03/01/2027 has two."""
    if value["epoch"]:
        yield _Reading(("epoch", True), int(value["epoch"]), 1)
        return
    seconds, precision, is_absolute = 0, _DAY_SECONDS, False
    if clock := _CLOCK.fullmatch(value["time"] or value["only_time"] or ""):
        hour, minute, second, half, is_utc, zone_hours, zone_minutes = clock.groups("")
        hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
        zone = int(zone_hours) * 60 + int(zone_hours[0] + zone_minutes) if zone_hours else 0
        seconds = (hours * 60 + int(minute) - zone) * 60 + int(second or 0)
        precision, is_absolute = 1 if second else 60, bool(is_utc or zone_hours)
    if value["only_time"]:
        yield _Reading(("", is_absolute), seconds, precision)
    elif value["date"]:
        date = re.sub(rf"^{_DAY},? ", "", value["date"] + (value["year"] or ""))
        words = " ".join(
            each if each.isdigit() else each[:3] for each in re.findall(r"\d+|[A-Z][a-z]+", date)
        )
        for form in _DATE_FORMS:
            with suppress(ValueError):
                text, pattern = (words, form) if "%Y" in form else (f"{words} 2000", f"{form} %Y")
                day = datetime.strptime(text, pattern).replace(tzinfo=UTC)
                yield _Reading((form, is_absolute), day.timestamp() + seconds, precision)

"""What makes two requests of a program the same, though they were made at different times."""

import re

from axcrew_tui.engine.base.secrets import STAND_IN

_DAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DATE = (
    rf"(?:{_DAY},? )?(?:\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{{4}}"
    rf"|{_MONTH} {{1,2}}\d\d?(?:st|nd|rd|th)?(?:,? \d{{4}}|(?= \d\d:))|\d\d? {_MONTH},? \d{{4}})"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
_CHANGING = re.compile(
    rf"\b(?:{_DATE}(?:[T ]{_TIME}(?: \d{{4}}\b)?)?|{_TIME}"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}\b|0x[0-9a-f]{8,16}"
    r"|[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b)"  # since 1970, down to nanoseconds
    rf"|{STAND_IN}"
)


def steady(text: str) -> str:
    """Without dates, times, UUIDs, memory addresses and the stand-ins for secrets."""
    return _CHANGING.sub("…", text)

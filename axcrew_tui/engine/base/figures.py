"""How numbers, ids and words are recognised in text, by the coach and by the search for an origin."""

import re

NUMBER = r"[0-9]{1,40}(?:[.,][0-9]{1,40}){0,20}"
GROUPED = r"\b[0-9]{1,3}(?:[ \u00a0\u202f][0-9]{3}){1,6}(?:[.,][0-9]{1,9})?\b"  # such as 45 000
NAME = r"[A-Za-z](?:[A-Za-z0-9_.@-]{0,200}[A-Za-z0-9])?"
WORD = re.compile(rf"{NAME}|{NUMBER}")
CODE_OR_NUMBERING = re.compile(
    r"```.*?(?:```|\Z)|^[ \t#*]{0,20}[0-9]{1,3}[.)] (?=\S)", re.DOTALL | re.MULTILINE
)


def is_id(word: str) -> bool:
    """Such as OR-26D4 or an email address: a word that nobody could work out."""
    return bool(WORD.fullmatch(word) and word[0].isalpha() and re.search("[0-9@]", word))


def ids_in(text: str) -> list[str]:
    return [word for word in WORD.findall(text) if is_id(word)]


def as_whole_word(pattern: str) -> str:
    # JSON writes a line break as \n, right before the next word.
    return rf"(?:(?<![a-z0-9])|(?<=\\[nt])){pattern}(?![a-z0-9])"


def readings(number: str) -> list[tuple[float, int]]:
    """Its value and decimal places, with a point and with a comma as the decimal sign."""
    return [(float(text), len(text.partition(".")[2])) for text in plain_spellings(number)]


def plain_spellings(number: str) -> list[str]:
    """What it may stand for, with no groups and with a decimal point. The English reading is first."""
    spellings = [number.replace(",", ".")]
    if re.search(r"[.,][0-9]{3}(?![0-9])", number):
        english, continental = number.replace(",", ""), number.replace(".", "").replace(",", ".")
        is_continental = 0 <= number.find(".") < number.rfind(",")
        spellings[:0] = [continental, english] if is_continental else [english, continental]
    return [text for text in spellings if text.count(".") < 2]

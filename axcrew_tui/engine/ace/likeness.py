"""Whether two bullets say the same, or the opposite. In doubt they are different: a repeat costs a few
tokens, but a wrong merge loses a rule. Rewordings are for the curator, who sees the whole playbook."""

import re
from functools import lru_cache

_NOT = "not"
_NEGATIONS = {"not", "never", "no", "dont", "doesnt", "cannot", "cant", "wont", "shouldnt", "mustnt", "avoid"}
_FILLERS = {
    "a",
    "an",
    "the",
    "please",
    "always",
    "do",
    "does",
    "should",
    "must",
    "you",
    "ever",
    "that",
    "any",
}
_WORDS = re.compile(r"-?\d+(?:[.,:]\d+)*|[^\W\d]+|[<>=≤≥$€£%+#@/*]")


@lru_cache(maxsize=4096)
def _gist(text: str) -> tuple[str, ...]:
    words = []
    for index, word in enumerate(_WORDS.findall(re.sub(r"['’]", "", text))):
        lower = word.lower()
        if lower in _NEGATIONS:
            words.append(_NOT)
        elif lower not in _FILLERS or (index and word == "A"):  # "team A" is a name
            is_plural = word[1:].islower() and (word.islower() or not index) and len(word) > 3
            words.append(re.sub(r"(?<!s)s$", "", lower) if is_plural else lower)
    return tuple(words) or (text,)


def repeats(one: str, other: str) -> bool:
    return _gist(one) == _gist(other)


def contradicts(one: str, other: str) -> bool:
    """The same words in the same order, but for one "not" before the rule's condition, if it has one."""
    longer, shorter = sorted((_gist(one), _gist(other)), key=len, reverse=True)
    if len(longer) != len(shorter) + 1:
        return False
    for index, word in enumerate(longer):
        if word in ("if", "when", "unless", "who", "which", "are", "is") and index:
            return False  # "refund if not damaged" may stand beside "refund if damaged"
        if word == _NOT and (*longer[:index], *longer[index + 1 :]) == shorter:
            return True
    return False


def rewords(one: str, other: str) -> bool:
    """Mostly the same words, with the same numbers, names and negations. Only for lessons of one comment."""

    def fixed(text: str) -> list[str]:
        names = [word for word in _WORDS.findall(text)[1:] if not word.islower()]
        return sorted({*names, *(word for word in _gist(text) if word == _NOT)})

    ours, theirs = set(_gist(one)), set(_gist(other))
    adds_only = ours < theirs or theirs < ours or len(ours ^ theirs) > 2  # one swapped word may be a name
    return fixed(one) == fixed(other) and adds_only and len(ours & theirs) * 2 >= len(ours | theirs)

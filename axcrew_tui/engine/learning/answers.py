"""The right answer, as the user gives it or as a comment states it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.signature import FieldError, Signature
from axcrew_tui.engine.signature.field import Field
from axcrew_tui.engine.signature.scalars import load_json
from axcrew_tui.engine.signature.values import validate

Values = dict[str, Any]
LONGEST_ANSWER = 100_000  # characters

# A comment is read only where it has one of these forms. Any other wording or language goes to the judge.
_RIGHT = r"(?:the )?(?:right|correct|expected)(?: (?:answer|reply|output))?"
_WHOLE = re.compile(
    rf"(?:^|(?<=[.!\n]))\s*(?:no[,.!] *)?(?:(?:{_RIGHT}(?: is| was)?:) *(?P<line>[^\n]+)"
    rf"|(?:{_RIGHT} (?:is|was)|(?:it |this |that |the answer )?should (?:be|have been)) "
    r"""(?:["“](?P<quoted>[^"”]+)["”]|(?P<json>\{.*\}))\.?"""
    r"|(?:the )?(?:right|correct) answer (?:is|was) "
    r"(?P<name>(?-i:[A-Z0-9])[^\s,;?]*?(?: (?-i:[A-Z0-9])\w*)*)\.?)\s*$",
    re.IGNORECASE | re.DOTALL,
)
_CLAUSE_END = re.compile(r"[,.;:!](?:\s+|$)|\n|\s[-–—]\s|\s(?=(?:not|because|since)\s)|\sbut\s")
_GOES = (
    r"(?:are|(?:go|goes|belongs?) (?:to|in|under|with)|(?:should|must) (?:be|have been|(?:go|have gone) to))"
)
_IS = rf"(?:is|was|=|{_GOES})"
_THIS = r"(?:it|this|that|this one|that one|(?:the )?(?:right |correct )?(?:answer|label|{name}))"
_ABOUT_THIS = (
    rf"(?:(?:{_THIS} )?{_IS} |{_THIS}'s |(?:use|choose|pick|expected|{{name}}) "
    r"|(?:label|mark|classify) (?:it|this) (?:as )?|(?:send|route) (?:it|this) to )?"
)
_ABOUT_ITS_KIND = rf"[\w' -]+ (?:always )?{_GOES} "
_DOUBT = re.compile(
    r"n't\b|\b(?:no|not|never|none|nothing|neither|nor|cannot|only|if|when|unless|except|or|maybe|perhaps"
    r"|other|others|else|rest|some|wrong|wrongly|said|says|say|think|thinks|thought|dont|isnt|doesnt)\b"
)
_ASIDE = re.compile(r"no|nope|wrong|incorrect|actually|sorry|(?:that's|that is|this is|it's) wrong")
_REASON = re.compile(r"(?:because|since) ")


@dataclass(frozen=True, slots=True)
class Stated:
    """What a comment says is right, and whether it says anything else."""

    answer: Values = field(default_factory=dict)
    says_more: bool = True


def right_answer(signature: Signature, given: Any) -> Values:
    """Some or all of the outputs, from a dict, from JSON, or from the value of the only output."""
    fields = _outputs(signature)
    if len(str(given)) > LONGEST_ANSWER:
        raise CrewError("input", f"The answer is longer than the limit of {LONGEST_ANSWER:,} characters.")
    if isinstance(given, str) and not given.strip():
        raise CrewError("input", "The right answer is empty.")
    values = _by_name(fields, given)
    try:
        answer = validate(fields, values, "example")
    except FieldError as error:
        raise CrewError(
            "input", f"That cannot be the answer. {error}", _label_hint(fields, values)
        ) from error
    if not answer:
        raise CrewError("input", "The right answer is empty.")
    return answer


def is_same_answer(answer: Values, outputs: Values | None) -> bool:
    """Whether all that it gives is in those outputs already. Case counts, as a format may be the matter."""
    return bool(answer) and all((outputs or {}).get(name) == value for name, value in answer.items())


def stated_in(comment: str, signature: Signature, rejected: Values | None) -> Stated:
    """In doubt it is nothing: a comment that rules an answer out names one too."""
    stated = _stated_whole(comment.strip(), signature) or _stated_values(comment, signature, rejected or {})
    return Stated() if is_same_answer(stated.answer, rejected) else stated


def _outputs(signature: Signature) -> tuple[Field, ...]:
    return tuple(each for each in signature.outputs if not each.internal)


def _by_name(fields: tuple[Field, ...], given: Any) -> Mapping[str, Any]:
    names, data = [each.name for each in fields], given
    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            data = load_json(given)
        except ValueError as error:
            if len(fields) > 1:
                raise CrewError("input", f"The answer {error}") from error
    if len(fields) == 1:
        takes_any = (isinstance(given, str) and fields[0].is_text) or fields[0].type in ("object", "json")
        is_named = isinstance(data, Mapping) and (list(data) == names or not takes_any)
        return data if is_named else {names[0]: given}
    if isinstance(data, Mapping):
        return data
    owners = [each for each in fields if str(given).strip().casefold() in map(str.casefold, each.options)]
    if len(owners) == 1:
        return {owners[0].name: given}
    hint = f'Give some or all of them as JSON, such as {{"{names[0]}": …}}.'
    raise CrewError("input", f"The answer has several outputs: {', '.join(names)}.", hint)


def _label_hint(fields: tuple[Field, ...], values: Mapping[str, Any]) -> str:
    for each in fields:
        given = values.get(each.name)
        for label in given if isinstance(given, list) else [given]:
            if each.options and isinstance(label, str) and _read(each, label) is None:
                hint = suggest(label, each.options)
                return hint if hint.endswith("?") else ""  # the error lists them already
    return ""


def _read(output: Field, text: str) -> Any:
    with suppress(FieldError):
        return validate((output,), {output.name: text}, "example").get(output.name)
    return None


def _stated_whole(comment: str, signature: Signature) -> Stated | None:
    """As in `The right answer is: …`, at the comment's end."""
    if found := _WHOLE.search(comment):
        with suppress(CrewError):
            text = next(part for part in found.groups() if part)
            return Stated(right_answer(signature, text), found.start() > 0)
    return None


def _stated_values(comment: str, signature: Signature, rejected: Values) -> Stated:
    """Labels, and the number, date or truth value of a lone output."""
    fields = _outputs(signature)
    text = comment.casefold().replace("’", "'")
    for output in fields:
        text = re.sub(rf"(?m)^({re.escape(output.name.casefold())}): *", r"\1 is ", text)
    clauses = [" ".join(each.split()) for each in _CLAUSE_END.split(text) if each.strip()]
    clauses = [each for each in clauses if not _ASIDE.fullmatch(each)]
    answer: Values = {}
    is_all_read = False
    for output in fields if "?" not in text else ():
        is_lone_value = len(fields) == 1 and output.type in ("number", "boolean", "date")
        if not output.array and (output.options or is_lone_value):
            wrong = rejected.get(output.name)
            rest = [each for each in clauses if not _rules_out(each, output, wrong)]
            value, is_bare = _value_in(rest, output)
            if value is not None and value != wrong:
                answer[output.name], is_all_read = value, is_bare
    if len(set(map(str, answer.values()))) < len(answer):  # a label that two outputs share
        return Stated()
    return Stated(answer, bool(clauses) and not is_all_read)


def _rules_out(clause: str, output: Field, wrong: Any) -> bool:
    """As `not billing` does, where that was the answer."""
    found = re.fullmatch(r"(?:(?:it|this|that)(?:'s| is) not|(?:it|this|that) isn't|not) (.+)", clause)
    return bool(found and wrong is not None and _value_of(output, found[1]) == wrong)


def _value_in(clauses: list[str], output: Field) -> tuple[Any, bool]:
    """The value that one clause gives and no other casts doubt on, and whether that is all they say."""
    about_this = _ABOUT_THIS.format(name=re.escape(output.name.casefold()))
    for clause in clauses:
        others = [each for each in clauses if each is not clause]
        remarks = [each for each in others if not _REASON.match(each)]
        for start in (0, *(space.end() for space in re.finditer(" ", clause[:200]))):
            if (value := _value_of(output, clause[start:])) is None:
                continue
            lead = clause[:start]
            if re.fullmatch(about_this, lead):
                # A value alone may be one of a list, or the subject of what follows.
                is_doubted = any(_DOUBT.search(each) or _names_a_label(each, output) for each in remarks)
                if not is_doubted and (lead or not remarks):
                    return value, not others
            elif output.options and not remarks and _is_about_its_kind(lead):
                return value, False
    return None, False


def _is_about_its_kind(lead: str) -> bool:
    """As in `Refunds go to billing`."""
    return bool(re.fullmatch(_ABOUT_ITS_KIND, lead)) and not (_DOUBT.search(lead) or _REASON.match(lead))


def _value_of(output: Field, text: str) -> Any:
    text = text.strip("\"'`“” ")
    if output.options:
        return next((label for label in output.options if _spoken(label) == _spoken(text)), None)
    return _read(output, text) if output.type != "boolean" or text in ("true", "false") else None


def _names_a_label(clause: str, output: Field) -> bool:
    return any(re.search(rf"\b{re.escape(_spoken(label))}\b", _spoken(clause)) for label in output.options)


def _spoken(label: str) -> str:
    return re.sub("[_ -]+", " ", label.casefold())

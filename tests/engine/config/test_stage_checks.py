"""What `check` says of stages."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import jsonschema
import pytest

from axcrew_tui.engine.config.problems import ConfigError
from axcrew_tui.engine.config.schema import json_schema
from axcrew_tui.engine.run.loader import load_crew

SIGNATURES = {
    "Router": 'question -> kind:class "billing, tech, other"',
    "Scorer": "question -> score:number, urgent:boolean, tags:string[], order:object{total:number}",
    "Billing": "question -> reply",
    "Tech": "question -> reply",
    "Editor": "reply -> final",
    "Mild": "question, reply?:string -> final",
    "Tagger": "tag -> note",
    "Lead": "question, critique?:string -> draft",
    "Strict": "question, critique -> draft",
    "Critic": 'draft -> verdict:class "pass, fail", critique',
    "Noter": "note -> summary",
}


class Found(TypedDict):
    files: list[str]
    size: Literal["small", "large"]


@dataclass
class Order:
    total: float


def typed() -> Found: ...
def order() -> Order: ...
def names() -> list[str]: ...
def opaque(question):
    return dict.fromkeys(["anything"], question)


def written(question):
    if not question:
        return {"files": []}
    return {"files": [question], "title": "one"}


FUNCTIONS = {each.__name__: each for each in (typed, order, names, opaque, written)}

ASK = {"function": "AskUser", "args": {"question": "Send it?", "choices": ["yes", "no"]}}


def config(stages):
    return {
        "crew": [{"name": name, "signature": text} for name, text in SIGNATURES.items()],
        "stages": stages,
    }


def when(agent, condition):
    return {"agent": agent, "when": condition}


def either(first, second, start="Scorer"):
    return [start, when("Billing", first), when("Tech", second), "Editor"]


def nested(depth):
    return [nested(depth - 1)] if depth else "Tech"


def each_of(listing, name="tag"):
    return {"agent": "Tagger", "forEach": listing, "as": name}


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ([{"parallel": ["Tech", "Biling"]}], "stages[0].parallel[1]: there is no agent 'Biling'. Did you mean 'Billing'?"),
        ([{"function": "tiped"}], "stages[0]: there is no function 'tiped'. Did you mean 'typed'?"),
        (["typed"], "'typed' is a function. Write {function: typed}"),
        ([{"repeat": [{"agent": "Tech", "wen": "1"}], "max": 2}], "stages[0].repeat[0].wen: unknown key. Did you mean 'when'?"),
        ([["Tech", {"agent": "Tech", "foreach": "x"}]], "foreach: unknown key. Did you mean 'forEach'?"),
        ([{"when": "1"}], "stages[0]: needs one of `agent`, `function`"),
        ([{"agent": "Tech", "function": "typed"}], "has `agent` and `function`"),
        ([{"agent": "Tech", "until": "1"}], "`until` goes with `repeat`"),
        ([{"agent": "Tech", "as": "x"}], "`as` goes with `forEach`"),
        ([{"repeat": ["Tech"]}], "needs `until`, or `max`"),
        ([{"repeat": ["Tech"], "max": 1001}], "max: should be less than or equal to 1000"),
        ([{"parallel": []}], "parallel: should not be empty"),
        (nested(21), "nested deeper than the limit of 20"),
        (["Router", when("Tech", "kind = 'tech'")], "stages[1].when: is not an expression"),
        (["Router", when("Tech", "open(kind)")], "cannot call open"),
        (["Router", when("Tech", "knid == 'tech'")], "stages[1].when: there is no input or output 'knid'. Did you mean 'kind'?"),
        (["Router", when("Tech", "kind == tech")], "it needs quotes: 'tech'"),
        (["Scorer", when("Tech", "urgent == true")], "Write True"),
        (["Scorer", when("Tech", "urgent == 'true'")], "is a boolean"),
        (["Scorer", when("Tech", "order.totl > 1")], "order has no 'totl'. Did you mean 'total'?"),
        ([when("Tech", "kind == 'tech'"), "Router"], "no stage before this one gives 'kind'"),
        (["Router", when("Tech", "kind == 'teck'")], "kind has no label 'teck'. Did you mean 'tech'?"),
        (["Router", when("Tech", "kind not in ['billing', 'Other']")], "no label 'Other'"),
        ([{"repeat": ["Lead", "Critic"], "until": "verdict == 'ok'"}], "stages[0].until: verdict has no label 'ok'"),
        (["Router", when("Billing", "kind == 'billing'"), "Editor"], "stages[2]: Editor needs reply, which is empty if Billing is skipped"),
        (either("kind == 'billing'", "kind == 'tech'", "Router"), "Billing and Tech are skipped, as when kind is 'other'"),
        (either("score > 5", "score < 5"), "Editor needs reply"),
        (either("urgent and score > 5", "not urgent"), "as when urgent is True"),
        (either("len(tags) > 1", "not tags"), "Editor needs reply"),
        (["Scorer", when("Billing", "urgent"), "Scorer", when("Editor", "urgent")], "Editor needs reply"),
        (["Scorer", *either("kind == 'billing'", "kind in ['tech', 'other']", when("Router", "urgent"))], "urgent is False"),
        (["Router", each_of("kind")], "stages[1].forEach: kind is of the type class, and no list"),
        (["Scorer", each_of("order.total")], "no list"),
        (["Scorer", each_of("tagz")], "Did you mean 'tags'?"),
        (["Scorer", each_of("tags", "tg")], "nothing here has an input 'tg' for the item"),
        (["Scorer", each_of("tags"), "Noter"], "after a forEach, note is a list"),
        (["Scorer", each_of("tags"), when("Tech", "note == 'x'")], "note is a list here"),
        ([{"parallel": ["Billing", ["Router", "Tech"]]}], "stages[0].parallel: Billing and Tech run side by side, and both give 'reply'"),
        ([{"parallel": ["Billing", "Editor"]}], "Editor needs reply from Billing, which runs beside it"),
        ([{"function": "typed"}, each_of("size")], "no list"),
        ([{"function": "typed"}, when("Tech", "size == 'big'")], "size has no label 'big'"),
        ([{"function": "order"}, when("Tech", "totl > 1")], "Did you mean 'total'?"),
        ([{"function": "names"}, each_of("names")], "there is no input or output 'names'"),
        ([{"function": "written"}, each_of("file")], "Did you mean 'files'?"),
        ([{"function": "written"}, each_of("title")], "no list"),
        (["Router", when("Tech", "kind == 'tech' or 'other'")], "'other' by itself is no condition"),
        (["Router", when("Tech", ["kind == 'tech'"])], "by itself is no condition"),
        ([{"repeat": ["Lead", "Critic"], "until": "verdict"}], "verdict holds for every label. Write `verdict == 'pass'`"),
        (["Router", when("Tech", "kind is 'teck'")], "no label 'teck'"),
        (["Router", when("Tech", "kind.startsWith('t')")], "cannot call .startsWith(). Did you mean 'startswith'?"),
        (["Scorer", each_of("tags.sort()")], "cannot call .sort()"),
        (["Scorer", when("Tech", "'{0.real}'.format(score)")], "cannot call .format()"),
        (["Scorer", when("Tech", "tags.length > 0")], "Its length is `len(tags)`"),
        (["Scorer", when("Tech", "score == '5'")], "is a number"),
        ([ASK, when("Tech", "answer == 'Yes'")], "answer has no label 'Yes'. Did you mean 'yes'?"),
        ([ASK, when("Tech", "answer")], "holds for every label"),
        ([{"function": "AskUser"}, when("Tech", "answer == 1")], "answer is text"),
        ([{"function": "opaque"}, when("Tech", "anything == true")], "Write True"),
        ([{"function": "written", "args": {"questoin": "x"}}], "no parameter 'questoin'"),
    ],
)  # fmt: skip
def test_a_fault_is_named_with_its_place(stages, words):
    with pytest.raises(ConfigError) as caught:
        load_crew(config(stages), FUNCTIONS)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    "stages",
    [
        either("kind == 'billing'", "kind in ('tech', 'other')", "Router"),
        either("kind == 'billing'", "kind != 'billing'", "Router"),
        either("urgent", "not urgent"),
        either("urgent == True", "urgent == False"),
        either("score >= 5", "5 > score"),
        either("len(tags) > 0", "not tags"),
        either("len(tags) >= 3", "len(tags) <= 2"),
        either("'a' in question", "'a' not in question"),
        either("score > order.total", "score <= order.total"),
        either("urgent and score > 5", "not urgent or score <= 5"),
        either("state.vip", "not state.vip"),
        ["Scorer", when("Billing", "urgent"), "Mild"],
        ["Router", when("Billing", "kind != 'other'"), when("Editor", "kind == 'tech'"), "Mild"],
        ["Scorer", when("Billing", "urgent"), when("Editor", "reply")],
        ["Scorer", when("Billing", "urgent"), when("Tech", "not reply"), "Editor"],
        ["Scorer", {"stages": ["Billing", "Editor"], "when": "urgent"}],
        ["Scorer", {"parallel": [when("Billing", "urgent"), when("Tech", "not urgent")]}, "Editor"],
        [{"repeat": [when("Tech", "verdict == 'fail'"), "Lead", "Critic"], "until": "verdict == 'pass'"}],
        [each_of("labels")],
        [when("Tech", "len(question) > 3")],
        [{"function": "opaque"}, each_of("anything")],
        [{"function": "names"}, each_of("result")],
        [{"function": "names", "output": "names"}, each_of("[name for name in names if name]")],
        [ASK, when("Billing", "answer == 'yes'"), when("Tech", "answer == 'no'"), "Editor"],
        ["Scorer", when("Router", "urgent"), when("Tech", "kind"), "Mild"],
        ["Router", *either("len(tags) == 0", "len(tags) > 0", when("Scorer", "kind == 'tech'"))],
        nested(20),
    ],
)
def test_sound_wiring_passes_and_fits_the_editors_schema(stages):
    assert load_crew(config(stages), FUNCTIONS).warnings == ()
    jsonschema.Draft202012Validator(json_schema()).validate(config(stages))


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        (either("kind == 'billing'", "kind == 'tech'", "Router")[:3], "as when kind is 'other', the answer is only that label"),
        ([{"repeat": ["Strict", "Critic"], "max": 2}], "To leave it empty there, write `critique?`"),
    ],
)  # fmt: skip
def test_doubtful_wiring_is_a_warning(stages, words):
    [warning] = load_crew(config(stages)).warnings
    assert words in str(warning)


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ("{agent: B, when: q in ['a', 'b']}", "Inside { }, put double quotes"),
        ("{agent: B, when: min(1, 2) > 0}", "put quotes round one with a comma"),
        ("{agent: B, when: q && q}", "`and`, `or` and `not`"),
        ("{agent: B, when: ! q}", "Write `not`"),
        ("agent: B\n    when: !q", "Write `not`"),
        ("agent: B\n    when:", "`when` is empty"),
    ],
)
def test_a_trap_of_yaml_is_named(write, stage, words):
    with pytest.raises(ConfigError) as caught:
        load_crew(write("c.yaml", f"crew: [{{name: B, signature: q -> r}}]\nstages:\n  - {stage}\n"))
    assert words in str(caught.value)

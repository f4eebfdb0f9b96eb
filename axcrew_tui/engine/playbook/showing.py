"""What a request shows of a playbook: which examples, and where."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

from axcrew_tui.engine.config.schema import AceOptions
from axcrew_tui.engine.core.messages import ALL_EXAMPLES, NEAREST
from axcrew_tui.engine.core.shown_examples import BEFORE_EACH
from axcrew_tui.engine.playbook.example_form import HEADING, example_text, size_of
from axcrew_tui.engine.playbook.nearest import ExampleIndex
from axcrew_tui.engine.playbook.playbook import CHARACTERS_PER_TOKEN, Playbook
from axcrew_tui.engine.signature import Signature

MOST_NEAREST = 10  # they are read anew for each message, which takes a local model seconds apiece


@dataclass(frozen=True, slots=True)
class Shown:
    """A playbook's part of the requests of one turn."""

    instructions: dict[str, str]
    rules: dict[str, list[str]]  # by section
    examples: dict[str, list[str]] = field(default_factory=dict)  # their ids, by part of the instructions
    comments: dict[str, str] = field(default_factory=dict)


def shown_for(
    playbook: Playbook,
    signature: Signature,
    options: AceOptions,
    index: ExampleIndex,
    inputs: Mapping[str, Any] | None,
    recorded: Sequence[str] = (),
    *,
    has_tools: bool,
) -> Shown:
    """Without `inputs`, only what every request has. `recorded` are the nearest that an earlier run took."""
    shown = Shown({}, playbook.in_force, comments=playbook.comments)
    examples = playbook.examples_in_force if options.examples else {}
    text_of = partial(example_text, signature=signature, has_tools=has_tools)
    all_fit, pinned = examples_fit(playbook, options), playbook.pinned_examples if examples else []
    stable = examples.values() if all_fit else pinned
    _add(shown, ALL_EXAMPLES, [(bullet.id, text_of(bullet)) for bullet in stable])
    # The rules are last: they are short, and a model reads again all that follows the rule that is tried.
    shown.instructions["playbook"] = playbook.prompt
    if examples and inputs is not None and not all_fit:
        again = [examples[key] for key in reversed(recorded) if key in examples]
        room, nearest = (
            _room(playbook, options) - len(HEADING) - sum(map(size_of, pinned)),
            list[tuple[str, str]](),
        )
        for bullet in again or index.nearest(playbook, inputs, 2 * MOST_NEAREST + len(pinned)):
            is_wanted = len(nearest) < MOST_NEAREST and not bullet.is_pinned
            if is_wanted and (size := size_of(bullet)) <= room and (text := text_of(bullet)):
                nearest.insert(0, (bullet.id, text))  # the nearest of all is last, beside the input
                room -= size
        _add(shown, NEAREST, nearest)
    return shown


def examples_fit(playbook: Playbook, options: AceOptions) -> bool:
    """Whether every prompt has them all. The rules come first in the budget."""
    room = _room(playbook, options)
    return all(used <= room for used in accumulate(map(size_of, playbook.examples_in_force.values())))


def budget_use(playbook: Playbook, options: AceOptions) -> str:
    """In a few words."""
    examples = playbook.examples_in_force.values() if options.examples else ()
    if examples and not examples_fit(playbook, options):
        return f"the nearest of {len(examples):,} examples"
    tokens = playbook.tokens + sum(map(size_of, examples)) // CHARACTERS_PER_TOKEN
    return f"~{tokens} of {options.token_budget} tokens"


def _room(playbook: Playbook, options: AceOptions) -> int:
    return options.token_budget * CHARACTERS_PER_TOKEN - len(playbook.prompt) - len(HEADING)


def _add(shown: Shown, part: str, examples: Iterable[tuple[str, str]]) -> None:
    if texts := {key: text for key, text in examples if text}:
        shown.instructions[part] = BEFORE_EACH.join([HEADING, *texts.values()])
        shown.examples[part] = list(texts)

"""A task as the page's scripts read it. What recurs is stored once, and named by its place in a table.

texts      pieces of text
blocks     [label, form, text…]
sections   [key, title, is folded, block…]
links      [the link before or -1, block…]: one message of a history, so that a request names only its last
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.core.tree import StepNode, Totals
from axcrew_tui.engine.debug.origins import Origins, Place
from axcrew_tui.engine.history.parts import LONGEST_IN_LINES, LONGEST_WHOLE, line_parts, text_parts
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.blocks import Block, Section, block, message_blocks, value_blocks
from axcrew_tui.text.display import count, duration, money, one_line
from axcrew_tui.text.inspector import Inspector, Prompt, shared_start
from axcrew_tui.text.origins import hop_lines, verdict

_MOST_TRACED = 16  # of the answer's values
_MOST_HOPS = 40  # of a longer way, its two ends are shown


class _Table(dict[Any, int]):
    def place(self, row: Hashable) -> int:
        return self.setdefault(row, len(self))


class _Tables:
    def __init__(self) -> None:
        self.texts, self.blocks, self.sections, self.links = _Table(), _Table(), _Table(), _Table()
        self._histories: dict[str, tuple[tuple[Message, ...], list[int]]] = {}  # by the step that saw it last

    def of_blocks(self, blocks: Iterable[Block]) -> list[int]:
        return list(map(self._block, blocks))

    def of_sections(self, sections: Iterable[Section]) -> list[int]:
        rows = (
            (each.key, each.title, each.is_folded, *self.of_blocks(each.blocks))
            for each in sections
            if each.blocks
        )
        return list(map(self.sections.place, rows))

    def last_link(self, step: str, prompt: Prompt) -> int:
        known, links = self._histories.pop(prompt.since, ((), []))
        del links[shared_start(known, prompt.messages) :]
        for message in prompt.messages[len(links) :]:
            links.append(
                self.links.place((links[-1] if links else -1, *self.of_blocks(message_blocks(message))))
            )
        self._histories[step] = prompt.messages, links
        return links[-1] if links else -1

    def _block(self, each: Block) -> int:
        if len(each.text) <= LONGEST_WHOLE:
            return self.blocks.place((each.label, each.form, self.texts.place(each.text)))
        # Cut as in the history, so that the versions of a growing value share their parts.
        parts = line_parts(each.text) if len(each.text) <= LONGEST_IN_LINES else text_parts(each.text)
        return self.blocks.place((each.label, each.form, *map(self.texts.place, parts)))


def page_data(recording: Recording, ratings: Sequence[Rating]) -> dict[str, Any]:
    tables, inspector = _Tables(), Inspector(recording)
    steps = [_step(step, recording, inspector, tables) for step in recording.steps.in_order()]
    return {
        "crew": one_line(recording.crew_name),
        "task": one_line(recording.id),
        "startedAt": recording.started.at,
        "steps": [_task(recording, inspector, tables), *steps],
        "ratings": [_rating(each, tables) for each in ratings],
        "origins": _origins(recording),
        **{name: list(getattr(tables, name)) for name in ("texts", "blocks", "sections", "links")},
    }


def _task(recording: Recording, inspector: Inspector, tables: _Tables) -> dict[str, Any]:
    """The task itself is the first row."""
    started, end = recording.started, recording.finished
    fork = started.forked_from and f"fork of {started.forked_from}" + (
        started.forked_at and f" at {started.forked_at}"
    )
    sections = [
        Section("request", "Message", (block("", started.message),) if started.message else ()),
        Section("inputs", "Inputs", value_blocks(started.inputs)),
        Section("error", "Error", (block("", str(end.error), "error"),) if end and end.error else ()),
        Section("result", "Answer", value_blocks(end.outputs) if end else ()),
        Section("state", "The user's changes of the state", inspector.state_change(ROOT)),
        Section("before", "State at the start", value_blocks(recording.before.state), is_folded=True),
        Section("after", "State at the end", value_blocks(recording.state_after()), is_folded=True),
    ]
    return {
        "id": ROOT,
        "kind": "task",
        "name": "Task",
        "given": one_line(started.message or started.inputs or ""),
        "status": recording.status,
        "marks": [one_line(fork)] if fork else [],
        "sections": tables.of_sections(sections),
        **_figures(started.at, end.seconds if end else None, recording.steps.totals, recording),
    }


def _step(step: StepNode, recording: Recording, inspector: Inspector, tables: _Tables) -> dict[str, Any]:
    inspection = inspector.inspect(step)
    seconds = step.finished.seconds if step.finished else None
    data = {
        **inspection.summary._asdict(),
        "agent": one_line(step.started.agent),
        "sections": tables.of_sections(inspection.sections),
        **_figures(step.started.at, seconds, step.totals, recording),
    }
    if prompt := inspection.prompt:
        data["prompt"] = {
            "head": tables.of_sections(prompt.head),
            "last": tables.last_link(step.id, prompt),
            "kept": prompt.kept,
            "title": prompt.title_of_new,
            "changes": tables.of_blocks(prompt.changes),
        }
    return {name: value for name, value in data.items() if value}


def _figures(start: float, seconds: float | None, totals: Totals, recording: Recording) -> dict[str, Any]:
    span = (recording.steps.working_time(each) for each in (start, max(totals.ended_at, start)))
    return {
        "span": [round(each - recording.started.at, 4) for each in span],
        "time": "" if seconds is None else duration(seconds),
        "tokens": count(totals.tokens) if totals.tokens else "",
        "cost": money(totals.cost) if totals.cost else "",
    }


def _rating(rating: Rating, tables: _Tables) -> dict[str, Any]:
    blocks = [block("", rating.comment)] if rating.comment else []
    blocks += [each._replace(label=f"should be: {each.label}") for each in value_blocks(rating.answer or {})]
    return {"step": rating.step, "isGood": rating.is_good, "blocks": tables.of_blocks(blocks)}


def _origins(recording: Recording) -> list[dict[str, Any]]:
    origins, steps, found = Origins(recording), recording.steps, {}
    for value in origins.values(Place(), _MOST_TRACED):
        if value.text in found or len(value.text) > LONGEST_WHOLE:
            continue
        origin = origins.trace(value.text, Place(path=value.path))
        hops = hop_lines(origin, steps)
        if (extra := len(hops) - _MOST_HOPS) > 0:
            hops[_MOST_HOPS // 2 : -_MOST_HOPS // 2] = [
                hops[0]._replace(where=f"{extra:,} more", excerpt=("…", "", ""))
            ]
        found[value.text] = {
            "text": one_line(value.text, 40),
            "source": origin.source,
            "verdict": verdict(origin, steps),
            "hops": hops,
        }
    return list(found.values())

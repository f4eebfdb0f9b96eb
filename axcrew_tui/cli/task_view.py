"""What `show` prints."""

import click

from axcrew_tui.cli.table import print_table
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.event_json import to_json
from axcrew_tui.engine.core.events import ReplyRejected
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.display import as_text, count, duration, editable_text, money, one_line, without_media
from axcrew_tui.text.stages import form_of, item_count, items_done, step_kind, step_label


def print_tree(recording: Recording) -> None:
    started, end, total = recording.started, recording.finished, recording.steps.totals
    origin = started.forked_from and f"fork of {started.forked_from}"
    origin += started.forked_at and f" at {started.forked_at}"
    seconds = duration(end.seconds) if end else ""
    totals = seconds, f"{count(total.tokens)} tokens", money(total.cost or Cost())
    facts = (f"Task {recording.id}", recording.crew_name, recording.status, *totals, origin)
    click.secho(one_line(" · ".join(filter(None, facts))), bold=True)
    click.echo(f"> {one_line(started.message or started.inputs)}\n")
    rows: list[tuple[str, ...]] = [("STEP", "KIND", "NAME", "TIME", "TOKENS", "COST", "RESULT")]
    for step in recording.steps.in_order():
        name = "  " * step.id.depth + one_line(_name(step), 40)
        time = duration(step.finished.seconds) if step.finished else ""
        costs = (count(step.totals.tokens), money(step.totals.cost)) if step.totals.cost else ("", "")
        result = _marks(step) + one_line(_gist(step), 200 if form_of(step.started) == "skipped" else 50)
        rows.append((step.id, step_kind(step.started), name, time, *costs, result))
    print_table(rows, numbers=range(3, 6))
    if end and end.error:
        _print_section("Error", str(end.error))
    elif end:
        lines = (f"{name}: {as_text(value)}" for name, value in end.outputs.items())
        _print_section("Answer", "\n".join(lines))
    _print_section("Ratings", "\n".join(map(_rating_line, recording.ratings)))


def print_step(recording: Recording, step: StepNode) -> None:
    def text_of(message: Message) -> str:
        calls = (f"{call.name}({one_line(call.arguments, 10**6)})" for call in message.tool_calls)
        content = message.content if isinstance(message.content, str) else editable_text(message.content)
        return "\n".join(filter(None, [content, *calls]))

    request, end = recording.request_of(step), step.finished
    click.secho(one_line(f"{step.id} {step_kind(step.started)} {_name(step)} {_marks(step)}"), bold=True)
    if stage := step.started.stage:
        _print_section("Stage", stage.key)
        _print_section("Why it was skipped", stage.reason)
    if isinstance(request, ModelRequest):
        for name, text in request.instructions.items():
            _print_section(f"System: {name}", text)
        for tool in request.tools:
            _print_section(f"Tool: {tool.name}", f"{tool.description}\n{one_line(tool.parameters, 10**6)}")
        for message in request.messages:
            _print_section(f"Message: {message.role}", text_of(message))
    elif request or step.kind != "group":
        _print_section("Request", editable_text(to_json(request)))
    _print_section("Log", step.log)
    if end and end.error:
        _print_section("Error", f"{end.error}\n{end.error.traceback}")
    elif end and isinstance(end.result, Message):
        _print_section("Thinking", end.result.thinking)
        _print_section("Reply", text_of(end.result))
        _print_section("Held back", text_of(Message("assistant", "", tool_calls=end.result.held_calls)))
        if rejection := step.last_note(ReplyRejected):
            _print_section("Rejected", rejection.reason)
    elif end and (end.result or step.kind != "group"):
        result = without_media(end.result)
        _print_section("Result", result if isinstance(result, str) else editable_text(to_json(result)))


def _print_section(title: str, text: str) -> None:
    if text:
        click.secho(f"\n[{one_line(title)}]", bold=True)
        click.echo(printable(text.rstrip()))


def _rating_line(rating: Rating) -> str:
    verdict = {True: "good", False: "bad", None: "comment"}[rating.is_good]
    answer = f"should be {one_line(rating.answer, 1000)}" if rating.answer else ""
    return " · ".join(filter(None, [f"{rating.step} {verdict}".strip(), rating.comment, answer]))


def _name(step: StepNode) -> str:
    return step_label(step.started) if step.kind == "group" else step.name


def _marks(step: StepNode) -> str:
    source = step.finished.source if step.finished else "unfinished"
    marks = ("edited", source) if step.started.is_edited else (source,)
    return "".join(f"[{mark}] " for mark in dict.fromkeys(marks) if mark != "ran")


def _gist(step: StepNode) -> object:
    end, stage = step.finished, step.started.stage
    if stage and stage.form == "skipped":
        return stage.reason
    if stage and stage.form == "forEach" and not (end and end.source != "ran"):
        done = sum(bool(item.finished and not item.finished.error) for item in step.run_children)
        return items_done(done, item_count(step.started))
    if end is None:
        return ""
    if end.error:
        return f"error: {end.error.message}"
    if rejection := step.last_note(ReplyRejected):
        return f"rejected: {rejection.reason}"
    if isinstance(end.result, Message):
        names = ", ".join(call.name for call in end.result.tool_calls)
        return f"calls {names}" if names else end.result.content
    return without_media(end.result)

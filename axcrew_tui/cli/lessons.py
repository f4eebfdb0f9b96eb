"""Learning from a command, and printing what it changed."""

import asyncio
from dataclasses import replace
from typing import Any, cast

import click

from axcrew_tui.cli.options import ModelOptions
from axcrew_tui.cli.progress import ProgressPrinter
from axcrew_tui.cli.recorded_crew import crew_of
from axcrew_tui.cli.running import running
from axcrew_tui.cli.terminal import FAILED, print_json, report_error, tell, warn
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.events import EventBus
from axcrew_tui.engine.core.rating import Rating, Strategy
from axcrew_tui.engine.history.exports import names_a_file, open_recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.learning.comments import Comments
from axcrew_tui.engine.learning.feedback import Outcome, learn
from axcrew_tui.engine.learning.past import Past
from axcrew_tui.engine.playbook.changes import Change
from axcrew_tui.engine.playbook.journal import Journal
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.text.display import money, one_line
from axcrew_tui.text.lessons import check_line

_COLOURS = {"+": "green", "-": "red", "~": None, "good": "green", "warning": "yellow", "muted": None}


def give_feedback(
    named: str,
    crew: str,
    is_good: bool | None,
    comment: str,
    answer: Any,  # as typed; `learn` makes outputs of it
    strategy: str,
    step: str,
    options: ModelOptions,
    *,
    as_json: bool,
) -> int:
    recording = open_recording(named)
    if recording.started.purpose == "judge":
        raise CrewError("input", f"Task {recording.id} is a judge's grade.", "Name the task of its row.")
    if recording.started.purpose == "try":
        recording.started.require_repeatable()
    if recording.started.purpose == "lesson":
        raise CrewError("input", f"Task {recording.id} is a lesson.", "Name the task that was rated.")
    task, events, is_file = recording.id, EventBus(), names_a_file(named)
    events.subscribe(ProgressPrinter())
    given, is_attached = options.for_engine(), recording.started.is_attached
    taught: str | Runner
    if is_attached and crew:
        raise CrewError(
            "input", f"Task {task} is a run of a program, which has no crew.", "Leave --crew out."
        )
    if is_attached:
        from axcrew_tui.engine.attach.teaching import runner_for

        taught, recording = runner_for(recording, given, events)
    else:
        taught = crew or crew_of(recording, named)

    async def work() -> Outcome:
        async with running(taught, given, events, debug=options.debug) as opened:
            runner, recorder, store = opened
            rating = Rating(task, is_good, comment, step, cast(Strategy, strategy), answer)
            if is_good is None:
                own = store.ratings(runner.crew)
                pending = [each for each, is_learnt in own if not is_learnt]
                if not any(each.task == task for each, _ in own) and is_file:
                    pending = list(recording.ratings)
                if not (kept := [each for each in pending if each.task == task]):
                    raise CrewError("input", f"Task {task} has no rating that is still to be learnt from.")
                rating = replace(
                    kept[-1], comment=comment or kept[-1].comment, answer=answer or kept[-1].answer
                )
            past = Past(
                lambda wanted: recording if wanted == task else store.recording(wanted),
                Past.of(store, runner.crew).ratings,
            )
            return await learn(saving(runner), recording.trace(), rating, recorder, past=past)

    outcome = asyncio.run(work())
    if as_json:
        print_json(outcome.to_data())
    else:
        _print_outcome(outcome)
    if outcome.error:
        report_error(outcome.error)
        kept = (
            "The rating and its example are"
            if any(each.is_kept for each in outcome.lessons)
            else "The rating is"
        )
        tell(f"No rule changed. {kept} kept: axcrew-tui feedback {named if is_file else task} --retry")
        return FAILED
    tell(f"Cost of the lesson: {money(outcome.cost)}")
    return 0


def _print_outcome(outcome: Outcome) -> None:
    for lesson in outcome.lessons:
        if outcome.error and not lesson.is_kept:
            continue
        share = "" if lesson.share is None else f" ({lesson.share:.0%}: {one_line(lesson.reason, 500)})"
        click.echo(click.style(one_line(lesson.agent), bold=True) + share)
        if lesson.diagnosis:
            click.echo(f"  {one_line(lesson.diagnosis, 1000)}")
        print_change(lesson.change)
        if lesson.is_kept or lesson.check.fixes is not None:
            text, tone = check_line(lesson.check)
            click.secho(f"  {text}", fg=_COLOURS[tone])
    for note in outcome.notes:
        click.echo(one_line(note, 1000))


def saving(runner: Runner) -> Runner:
    """What a command learns would end with it, so autoPersist has no say."""
    for agent in runner.agents.values():
        agent.playbook_store.is_saved = True
    return runner


def print_history(crew: CrewDefinition, playbook_store: PlaybookStore) -> None:
    journal, comments = Journal(playbook_store.path), Comments(Store(), crew)
    for change in journal.changes():
        click.secho(one_line(change.heading_with(comments.of(change.source)), 1000), bold=True)
        print_change(change)
    if journal.unreadable:
        warn(f"Changes that are damaged, and so are left out: {journal.unreadable}.")


def print_change(change: Change) -> None:
    for sign, text in change.lines():
        click.secho(f"  {sign} {one_line(text, 5000)}", fg=_COLOURS[sign])
    for note in change.notes:
        click.echo(f"  {one_line(note, 1000)}")
    if not (change.notes or change.edits):
        click.echo("  No change.")

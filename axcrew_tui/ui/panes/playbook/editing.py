"""The user's own changes to a playbook, and its history."""

from typing import Any

from rich.text import Text
from textual.app import App

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.learning.comments import Comments
from axcrew_tui.engine.playbook.changes import Change, Source
from axcrew_tui.engine.playbook.example import Example, values_text
from axcrew_tui.engine.playbook.merge import Operation
from axcrew_tui.engine.playbook.origins import source_of
from axcrew_tui.engine.playbook.playbook import DEFAULT_SECTION, Bullet
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.signature import parse_signature
from axcrew_tui.text.display import one_line, plural
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.dialogs.form import Form, FormField
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.theme import palette_of


async def edit_bullet(
    app: App[Any], playbook_store: PlaybookStore, bullet: Bullet | None, section: str = ""
) -> Change | None:
    """With no `bullet`, a new one."""
    if bullet and (example := bullet.example):
        return await _edit_example(app, playbook_store, example)

    def check(values: dict[str, str]) -> None:
        if not values["rule"].strip():
            raise CrewError("input", "Write the rule.")

    fields = [
        FormField("rule", value=bullet.content if bullet else ""),
        FormField("section", value=bullet.section if bullet else section or DEFAULT_SECTION),
    ]
    values = await ask(
        app, Form("Edit a bullet" if bullet else "Add a bullet", fields, check, "Save", submit_at=0)
    )
    if values is None:
        return None
    operation = Operation(
        "UPDATE" if bullet else "ADD", values["rule"], values["section"], bullet.id if bullet else ""
    )
    return await playbook_store.change(lambda draft: draft.apply([operation]), Source())


async def _edit_example(app: App[Any], playbook_store: PlaybookStore, example: Example) -> Change | None:
    from axcrew_tui.ui.dialogs.rating import RatingDialog

    signature, asked = parse_signature(playbook_store.signature), values_text(example.inputs)
    dialog = RatingDialog(
        "Edit an example",
        asked,
        signature,
        example.outputs,
        prompt="",
        comment=example.comment,
        is_example=True,
    )
    if (edited := await ask(app, dialog)) is None:
        return None
    corrected = example.corrected(edited.answer, edited.comment)
    return await playbook_store.change(
        lambda draft: corrected == example or draft.put_example(corrected), Source()
    )


async def show_history(app: App[Any], session: Session, playbook_store: PlaybookStore) -> None:
    from axcrew_tui.ui.dialogs.viewer import Viewer

    agent, changes = session.selected_agent, playbook_store.history()[::-1]
    assert session.ratings_crew
    comments = Comments(session.store, session.ratings_crew)

    def describe(change: Change) -> str:
        heading = change.heading_with(comments.of(change.source))
        return "\n".join(
            [heading, *(f"  {sign} " + line.replace("\n", "\n    ") for sign, line in change.lines())]
        )

    text = await in_thread(lambda: "\n\n".join(map(describe, changes)))
    status = Text(f"{plural(len(changes), 'change')}, newest first. Ctrl+Z in the pane undoes one.")
    await ask(app, Viewer(f"History of {agent}'s playbook", lambda: (status, text), {}, follow=False))


async def show_origin(app: App[Any], session: Session, bullet: Bullet) -> None:
    palette, source = palette_of(app.current_theme), source_of(bullet)
    assert session.ratings_crew
    task, comments = source.task, Comments(session.store, session.ratings_crew)
    facts = {"Comment": await in_thread(lambda: comments.of(source)), "Rows": source.rows, "Task": task}
    if task:
        try:
            trace = await session.trace_of(task)
            facts["Message"] = one_line(trace.started.message or trace.started.inputs, 600)
            facts["Answer"] = one_line(trace.finished.outputs, 600) if trace.finished else ""
        except CrewError:
            facts["Task"] += " (not in this computer's history)"
    if bullet.is_example:  # it says the rest itself
        wrong = values_text(bullet.example.wrong) if bullet.example else ""
        facts = {"Rejected answer": one_line(wrong, 600), "Rows": facts["Rows"], "Task": facts["Task"]}
    facts["Added"] = (bullet.created_at or "")[:10]
    text = Text(printable(bullet.content), "bold")
    text = Text.assemble(
        text,
        *(
            part
            for name, fact in facts.items()
            if fact
            for part in ((f"\n\n{name}\n", palette.muted), printable(fact))
        ),
    )
    if not (task or source.rows or facts.get("Comment")):
        text.append("\n\nIt came from no rating.", palette.muted)
    await ask(app, Question("Where this bullet came from", text, ["Close"], "Close"))

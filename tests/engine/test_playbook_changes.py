import asyncio
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from axcrew_tui.engine.ace.changes import Source
from axcrew_tui.engine.ace.merge import Operation
from axcrew_tui.engine.ace.shelf import Shelf
from axcrew_tui.engine.config.loader import load_crew
from axcrew_tui.engine.errors import CrewError

BUDGET = 45
START = {
    "sections": {
        "A": [
            {"id": "a", "content": "Greet."},
            {"id": "p", "content": "Pinned.", "metadata": {"pinned": True}},
        ],
        "Bare": [],
    }
}
RULES = [
    "Refund orders.",
    "Never refund orders.",
    "refund an order",
    "Round to 2 places.",
    "Round to 3 places.",
    "x" * 90,
    "y" * 400,
]
STEP = st.tuples(
    st.sampled_from(["ADD", "ADD", "UPDATE", "REMOVE", "helpful", "harmful", "pinned", "muted"]),
    st.sampled_from(RULES),
    st.sampled_from(["", "a", "B"]),
    st.integers(0, 9),
)


def shelf_at(path):
    ace = {
        "options": {"tokenBudget": BUDGET},
        "persistence": {"playbookPath": str(path), "initialPlaybook": START},
    }
    crew = load_crew({"crew": [{"name": "A", "ace": ace}]})
    return Shelf(crew, crew.agents["A"])


def revise(draft, steps):
    for kind, content, section, pick in steps:
        bullets = list(draft.playbook.bullets())
        bullet = bullets[pick % len(bullets)] if bullets else None
        if kind.isupper():
            draft.apply([Operation(kind, content, section, bullet.id if bullet else "")])
        elif bullet and kind in ("helpful", "harmful"):
            draft.tag({bullet.id: kind})
        elif bullet:
            draft.put(bullet.noting(**{kind: not bullet.noted(kind)}))


@settings(
    max_examples=80,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(
        st.none() | st.tuples(st.sampled_from(["feedback", "user"]), st.lists(STEP, min_size=1, max_size=4)),
        max_size=12,
    )
)
def test_any_operations_and_undos_keep_ids_stats_and_budget_and_undoing_all_restores_the_start(actions):
    async def act(path):
        shelf = shelf_at(path)
        past = [shelf.load().to_data()]
        for action in [*actions, *[None] * len(actions)]:
            if action:
                change = await shelf.change(
                    lambda draft, steps=action[1]: revise(draft, steps), Source(by=action[0])
                )
                past += [shelf.load().to_data()] * bool(change.edits or change.new_sections)
            elif len(past) > 1:
                await shelf.undo()
                past.pop()
            data = json.loads(path.read_text()) if path.exists() else past[0]
            bullets = [bullet for listed in data["sections"].values() for bullet in listed]
            assert (data, list(data["sections"])) == (past[-1], list(past[-1]["sections"]))
            assert len({bullet["id"] for bullet in bullets}) == len(bullets) == data["stats"]["bulletCount"]
            assert data["stats"]["helpfulCount"] == sum(bullet["helpfulCount"] for bullet in bullets)
            assert all(
                bullet["section"] == name for name, listed in data["sections"].items() for bullet in listed
            )
            assert shelf.load().tokens <= BUDGET
        assert len(past) == 1
        with pytest.raises(CrewError, match="nothing to undo"):
            await shelf.undo()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(act(Path(folder) / "book.json"))


async def test_an_earlier_change_can_be_undone_beside_later_ones_unless_it_was_rewritten(tmp_path):
    shelf, source = shelf_at(tmp_path / "book.json"), Source(by="feedback")
    first = await shelf.change(
        lambda draft: draft.apply([Operation("ADD", "One."), Operation("UPDATE", "Wave.", bullet_id="a")]),
        source,
    )
    second = await shelf.change(
        lambda draft: (draft.apply([Operation("ADD", "Two.")]), draft.tag({"a": "helpful"})), source
    )
    await shelf.undo(first.id)
    assert [(b.content, b.helpful_count) for b in shelf.load().bullets()] == [
        ("Greet.", 1),
        ("Pinned.", 0),
        ("Two.", 0),
    ]
    shelf.path.write_text(shelf.path.read_text().replace("Two.", "Typed in an editor."))
    assert "rewritten since" in (await shelf.undo()).notes[0]
    assert (second.edits[-1].after.id, "Typed in an editor.") in [
        (b.id, b.content) for b in shelf.load().bullets()
    ]

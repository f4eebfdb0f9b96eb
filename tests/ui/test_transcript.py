import threading
from contextlib import asynccontextmanager
from decimal import Decimal

import pyperclip
import pytest
from rich.cells import cell_len
from textual.app import App

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.usage import Cost, Usage
from axcrew_tui.ui.transcript.widget import Transcript
from axcrew_tui.ui.widgets.clipboard import copy_text
from axcrew_tui.ui.widgets.theme import DARK, LIGHT
from tests.support.driving import User

PLAIN = "message:string -> reply:string"
NO_KEY = Failure("auth", "The key was refused.", "Set OPENAI_API_KEY.")


class Host(App):
    def __init__(self):
        super().__init__()
        self.received = []
        self.register_theme(DARK.theme())
        self.register_theme(LIGHT.theme())
        self.theme = "axcrew-dark"

    def compose(self):
        yield Transcript()

    def on_transcript_searched(self, message):
        self.received.append((message.position, message.total))

    def on_transcript_retry_requested(self, message):
        self.received.append(message.task)


class Chat:
    """Sends a transcript the events of a task, and reads its screen."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.transcript = pilot.app.query_one(Transcript)
        self.task = ""

    def send(self, kind, step, *fields):
        self.transcript.apply(kind(self.task, StepId(step), "", *fields))

    def ask(self, message="Hello", signature=PLAIN, **inputs):
        self.task += "t"
        self.send(events.TaskStarted, "", "c", message, inputs, 0)
        self.start_agent("1", "Manager", signature)

    def start_agent(self, step, name, signature=PLAIN, **inputs):
        self.send(events.StepStarted, step, "agent", name, inputs, 0, signature)
        self.start_model(f"{step}.1")

    def start_model(self, step):
        self.send(events.StepStarted, step, "model", "m", None, 0)

    def write(self, text, step="1.1", field=""):
        self.send(events.OutputDelta, step, field, text)

    def tool(self, step, name, arguments, result=None, error=None):
        self.send(events.StepStarted, step, "tool", name, arguments, 0)
        self.send(events.StepFinished, step, "tool", name, result, error, 0.002)

    def finish_agent(self, step, error=None, **outputs):
        self.send(events.StepFinished, step, "agent", "", None if error else outputs, error, 1.5)

    def finish(self, error=None, status="done", **outputs):
        self.finish_agent("1", error, **outputs)
        self.send(events.TaskFinished, "", status, outputs, error, 1.5)

    def exchange(self, message, reply):
        self.ask(message)
        self.finish(reply=reply)

    def strips(self):
        return self.transcript.render_lines(self.transcript.scrollable_content_region.reset_offset)

    def rows(self):
        return [strip.text.rstrip() for strip in self.strips()]

    def text(self):
        return "\n".join(self.rows())

    def find(self, text):
        return next((cell_len(row[: row.index(text)]), y) for y, row in enumerate(self.rows()) if text in row)

    def style_of(self, text):
        x, y = self.find(text)
        return next(iter(self.strips()[y].crop(x, x + 1))).style

    async def drag(self, start, stop):
        await self.pilot.mouse_down(offset=start)
        await self.pilot.hover(offset=stop)
        await self.pilot.mouse_up(offset=stop)


@asynccontextmanager
async def open_chat(width=80, height=24):
    async with Host().run_test(size=(width, height)) as pilot:
        yield Chat(pilot)


@pytest.fixture(autouse=True)
def spare_the_system_clipboard(monkeypatch):
    monkeypatch.setattr(pyperclip, "copy", lambda text: None)


def numbered(count):
    return "\n\n".join(f"Paragraph {number}." for number in range(count))


async def test_an_answer_streams_under_its_agent_and_is_replaced_by_the_result():
    async with open_chat() as chat:
        assert chat.transcript.is_empty
        chat.transcript.agents = ["Planner", "Manager"]
        chat.ask("How long?")
        chat.write("About **29")
        chat.write("6** days")
        assert "About 296 days" in chat.text()
        assert chat.style_of("296").bold
        assert chat.style_of("Manager").color.name == DARK.agents[1]
        chat.send(events.ModelCharged, "1.1", "p", "m", Usage(400, 10), Cost(Decimal("0.002")), True, 1)
        chat.finish(reply="Exactly `296`")
        assert "About" not in chat.text()
        assert "1.5 s · 410 tokens · $0.00200" in chat.text()
        assert chat.transcript.last_answer() == "Exactly `296`"
        chat.transcript.clear()
        assert (chat.text().strip(), chat.transcript.is_empty) == ("", True)
        assert chat.transcript.last_answer() is None


async def test_typed_outputs_and_inputs_are_fields_and_media_is_only_named():
    async with open_chat() as chat:
        photo = {"mimeType": "image/png", "data": "QUJD", "filename": "cat.png"}
        chat.ask("Look", "photo:image -> mood:string, script:code(python)", photo=photo)
        chat.write("sleepy", field="mood")
        assert "mood    sleepy" in chat.text()
        chat.finish(mood="sleepy", script="import cat")
        assert chat.text().count("sleepy") == 1
        assert chat.style_of("import").color.name == DARK.accent
        assert "photo  cat.png" in chat.text()
        assert "QUJD" not in chat.text()


async def test_retries_and_rejections_void_what_was_streamed():
    async with open_chat() as chat:
        chat.ask()
        chat.write("first try")
        chat.send(events.ModelRetried, "1.1", 1, Failure("rate_limit", "Too fast."), 2)
        chat.write("second try")
        chat.send(events.StepFinished, "1.1", "model", "m", None, None, 1)
        chat.send(events.ReplyRejected, "1.1", "No number.")
        assert " try" not in chat.text()
        assert "Attempt 1 failed, retrying in 2.0 s: Too fast." in chat.text()
        assert "Reply rejected: No number." in chat.text()


async def test_a_tool_is_one_line_until_unfolded_and_the_text_before_it_stays():
    async with open_chat() as chat:
        chat.ask()
        chat.write("Let me look.")
        chat.tool("1.2", "Days", {"to": "Christmas"}, 358)
        chat.start_model("1.3")
        chat.finish(reply="Soon.")
        assert "Let me look." in chat.text()
        assert 'Days(to: "Christmas") → 358' in chat.text()
        await chat.pilot.click(offset=chat.find("Days"))
        assert '{"to": "Christmas"}' in chat.text()
        assert chat.transcript.text_to_copy() == "358"
        await chat.pilot.press("space")
        assert "arguments" not in chat.text()


async def test_unfolding_the_last_row_brings_its_content_into_view():
    async with open_chat() as chat:
        chat.ask()
        chat.write(numbered(30))
        chat.tool("1.2", "List", {}, [f"item {number}" for number in range(100)])
        await chat.pilot.click(offset=chat.find("List"))
        assert chat.find("List")[1] < chat.find('"item 3"')[1]


async def test_the_keyboard_unfolds_a_tools_traceback():
    async with open_chat() as chat:
        chat.ask()
        chat.tool("1.2", "Divide", {}, error=Failure("tool", "By zero.", traceback="ZeroDivisionError"))
        assert "Divide() × By zero." in chat.text()
        await chat.pilot.press("up", "right", "down", "down")
        assert "ZeroDivisionError" not in chat.text()
        await chat.pilot.press("enter")
        assert "ZeroDivisionError" in chat.text()


@pytest.mark.parametrize(("width", "agents", "shelves"), [(100, 2, 1), (140, 8, 2), (40, 2, 2)])
async def test_parallel_agents_are_side_by_side_where_they_fit(width, agents, shelves):
    async with open_chat(width) as chat:
        chat.ask()
        for number in range(agents):
            chat.start_agent(f"1.{number + 2}", f"Scout{number}")
            chat.write(f"found {number}", f"1.{number + 2}.1")
        assert len({chat.find(f"found {number}")[1] for number in range(agents)}) == shelves
        await chat.pilot.click(offset=chat.find("found 0"))
        assert chat.find("found 0")[1] < chat.find("found 1")[1]


async def test_a_failure_is_shown_once_and_can_be_retried_until_the_next_task():
    async with open_chat() as chat:
        chat.ask()
        chat.start_agent("1.2", "Scout")
        chat.write("half an ans", "1.2.1")
        chat.finish_agent("1.2", NO_KEY)
        chat.finish(NO_KEY, "failed")
        assert chat.text().count(NO_KEY.message) == chat.text().count(NO_KEY.hint) == 1
        assert chat.find("unfinished")[1] == chat.find("half an ans")[1] + 1
        await chat.pilot.click(offset=chat.find("Retry"))
        chat.ask()
        assert "Retry" not in chat.text()
        chat.finish(Failure("cancelled", "Cancelled."), "cancelled")
        assert "Stopped" in chat.text()
        await chat.pilot.press("r")  # a stray letter sends nothing again
        assert chat.app.received == ["t"]
        await chat.pilot.click(offset=chat.find("Retry"))
        assert chat.app.received == ["t", "tt"]


async def test_progress_is_one_line_that_goes_when_the_model_answers():
    async with open_chat() as chat:
        chat.ask()
        chat.send(events.Progress, "1.1", "Downloading", 10**9, 4 * 10**9)
        chat.send(events.Progress, "1.1", "Downloading", 2 * 10**9, 4 * 10**9)
        assert chat.text().count("Downloading") == 1
        assert "50% of 4.0 GB" in chat.text()
        chat.write("Hi")
        assert "Downloading" not in chat.text()


async def test_events_are_drawn_unasked_and_no_timer_runs_when_idle():
    async with open_chat() as chat:
        chat.ask()
        await User(chat.pilot).until(lambda: "Manager" in chat.transcript.render_line(4).text)
        assert chat.transcript._frame_timer is not None
        chat.finish(reply="Done")
        await User(chat.pilot).until(lambda: chat.transcript._frame_timer is None)


async def test_what_arrives_while_it_is_hidden_is_there_when_it_is_shown():
    async with open_chat() as chat:
        chat.transcript.display = False
        await chat.pilot.pause()
        chat.exchange("Hello", numbered(50))
        await User(chat.pilot).settles()
        chat.transcript.display = True
        await chat.pilot.pause()
        assert "Paragraph 49." in chat.transcript.render_line(23).text


async def test_without_animations_the_spinner_stands_still():
    async with open_chat() as chat:
        chat.app.animation_level = "none"
        chat.ask()
        assert "◐ 1 Manager" in chat.text()
        assert chat.transcript._frame_timer is None


async def test_it_follows_the_tail_unless_scrolled_up():
    async with open_chat() as chat:
        chat.ask()
        chat.write(numbered(100))
        assert "Paragraph 99." in chat.rows()[-1]
        await chat.pilot.press("pageup")
        before = chat.rows()
        chat.write("\n\nMore")
        chat.finish(reply=numbered(100) + "\n\nThe end")
        assert chat.rows() == before
        await chat.pilot.press("pagedown", "pagedown")
        chat.transcript.add_notice("Saved")
        assert "Saved" in chat.rows()[-1]


async def test_a_resize_keeps_the_same_text_at_the_top():
    async with open_chat(120) as chat:
        chat.exchange("Count", " ".join(f"w{number}" for number in range(3000)))
        await chat.pilot.press("pageup", "pageup")
        first_word = chat.rows()[0].split()[0]
        await chat.pilot.resize_terminal(50, 24)
        assert first_word in chat.rows()[0].split()


async def test_the_scrollbar_and_textuals_scroll_methods_move_it():
    async with open_chat() as chat:
        for number in range(1000):
            chat.exchange(f"Question {number}", "Yes")
        assert "Question 999" in chat.text()
        chat.transcript.scroll_to(y=chat.transcript.max_scroll_y / 4, animate=False)
        assert "Question 2" in chat.text()
        await chat.pilot.press("home")
        assert (chat.transcript.scroll_y, chat.find("Question 0")[1]) == (0, 1)
        await chat.pilot.click(offset=(79, 20))
        assert "Question 0" not in chat.text()


async def test_search_starts_at_the_newest_match_and_unfolds_what_hides_one():
    async with open_chat() as chat:
        chat.ask()
        chat.tool("1.2", "Dig", {}, {"filler": list(range(200)), "found": "a Needle"})
        chat.finish(reply=f"{numbered(50)}\n\nneedle two\n\n{numbered(50)}")
        chat.transcript.search("NEEDLE")
        assert chat.style_of("needle two").bgcolor.name == DARK.warning
        chat.transcript.next_match(backwards=True)
        assert chat.style_of("Needle").bgcolor.name == DARK.warning
        chat.transcript.add_notice("a third needle")
        chat.transcript.next_match()
        chat.transcript.search("")
        assert chat.style_of("needle two").bgcolor.name == DARK.background
        await chat.pilot.pause()
        assert chat.app.received == [(2, 2), (1, 2), (2, 3), (0, 0)]


async def test_a_selection_is_copied_without_guides_or_wraps():
    sentence = "Start " + "日本語 and more words " * 6 + "stop"
    async with open_chat(50) as chat:
        chat.ask()
        chat.start_agent("1.2", "Scout")
        chat.write(f"{sentence}\n\n```py\nif x:\n    y()\n```", "1.2.1")
        chat.tool("1.3", "Other", {}, 1)
        x, y = chat.find("y()")
        await chat.drag(chat.find("Start"), (x + 2, y))
        assert chat.style_of("stop").bgcolor.name == DARK.selection
        await chat.pilot.press("ctrl+c")
        assert chat.app.clipboard == f"{sentence}\n\nif x:\n    y()"
        await chat.pilot.double_click(offset=chat.find("ords"))
        await chat.pilot.press("ctrl+c")
        assert chat.app.clipboard == "words"


async def test_dragging_past_the_edge_scrolls():
    async with open_chat() as chat:
        chat.transcript.styles.margin = (6, 0, 0, 0)
        chat.exchange("Count", numbered(20))
        await chat.pilot.pause()
        await chat.pilot.mouse_down(offset=(60, 23))
        await chat.pilot.hover(offset=(0, 0))
        await User(chat.pilot).until(lambda: "Count" in chat.text())
        await chat.pilot.mouse_up(offset=(0, 0))
        await chat.pilot.press("ctrl+c")
        assert chat.app.clipboard.endswith(numbered(20))


@pytest.mark.parametrize("width", [12, 40, 200])
async def test_outside_text_is_inert_and_keeps_its_columns(width):
    hostile = "[/b] \x1b[2J \x9b &#27;]0;x&#7; &#x202e; [a](http://x/&#27;[2J) `\x07` 日本語👩‍👩‍👧\t\ud800"
    async with open_chat(width, 150) as chat:
        chat.ask(hostile, **{hostile: hostile})
        chat.send(events.Progress, "", hostile, 1, 2)
        chat.send(events.Warned, "1.1", hostile)
        for step in ("1.2", "1.3"):
            chat.start_agent(step, hostile, brief=hostile)
            chat.send(events.ThinkingDelta, f"{step}.1", hostile)
        chat.write(f"{hostile}\n\n|{hostile}|b|\n|-|-|\n|c|{hostile}|\n\n```{hostile[:10]}\n{hostile}")
        chat.tool("1.4", hostile, {hostile: hostile}, hostile)
        chat.finish(Failure("tool", hostile, hostile, hostile), "failed")
        chat.transcript.add_notice(hostile, "error", hostile)
        assert "[/b]" in chat.text()
        assert not set(chat.text()) & set("\x1b\x9b\x07\t\u202e\ud800")
        assert {cell_len(strip.text) for strip in chat.strips()} == {width - 1}


async def test_a_new_theme_redraws_it():
    async with open_chat() as chat:
        chat.exchange("Hello", "Good day")
        assert chat.style_of("Good").color.name == DARK.text
        chat.app.theme = "axcrew-light"
        await chat.pilot.pause()
        style = chat.style_of("Good")
        assert (style.color.name, style.bgcolor.name) == (LIGHT.text, LIGHT.background)


async def test_an_empty_transcript_takes_every_key_and_unknown_events():
    async with open_chat() as chat:
        chat.send(events.Event, "")
        chat.send(events.StateChanged, "", "key", 1)
        await chat.pilot.press("up", "down", "left", "enter", "c", "n", "r", "home", "pageup", "end")
        await chat.drag((1, 1), (5, 5))
        assert (chat.transcript.is_empty, chat.app.received) == (True, [])


async def test_copying_reaches_the_system_clipboard_off_the_ui_thread(monkeypatch):
    copies, copied = [], threading.Event()
    monkeypatch.setattr(
        pyperclip, "copy", lambda text: (copies.append((text, threading.get_ident())), copied.set())
    )
    async with open_chat() as chat:
        copy_text(chat.app, "é\ud800")
        assert copied.wait(5)
        assert chat.app.clipboard == copies[0][0] == "é?"
        assert copies[0][1] != threading.get_ident()

"""The chat: each crew's transcript, a welcome while it is empty, and the search line."""

from textual import on
from textual.app import ComposeResult
from textual.widgets import Input

from axcrew_tui.engine.core.events import Event, StepStarted, TaskStarted
from axcrew_tui.ui.panes.chat.welcome import Welcome
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.transcript.builder import Builder
from axcrew_tui.ui.transcript.messages import RunLine
from axcrew_tui.ui.transcript.widget import Transcript
from axcrew_tui.ui.widgets.search_line import SearchLine


class ChatSearch(SearchLine):
    HELP = """\
## Search

It looks in folded entries too. `Enter` or `↑` goes to an older match, `↓` to a newer one,
and `Esc` closes it.
"""
    BINDINGS = [("up", "match(True)", "Older"), ("down", "match(False)", "Newer")]

    def action_match(self, backwards: bool) -> None:
        self.query_ancestor(ChatPane).transcript.next_match(backwards)


class ChatPane(Pane):
    TITLE = "Chat"
    HELP = Transcript.HELP
    DEFAULT_CSS = "ChatPane Transcript { height: 1fr; }"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._transcripts: dict[Session, Transcript] = {}
        self._welcome = Welcome()
        self.search = ChatSearch()

    def compose(self) -> ComposeResult:
        yield self._welcome
        yield self.search

    @property
    def transcript(self) -> Transcript:
        return self.transcript_of(self.session)

    def transcript_of(self, session: Session, past: Builder | None = None) -> Transcript:
        """A crew that is not on screen goes on working into its own. `past` may be built ahead."""
        if session not in self._transcripts:
            transcript = self._transcripts[session] = Transcript()
            transcript.display = False
            if session.past:
                transcript.show(past or Builder(session.past))
            for rating in session.ratings:
                transcript.show_rating(rating)
            session.watch(transcript.apply)
            self.mount(transcript)
        return self._transcripts[session]

    def forget(self, session: Session) -> None:
        if transcript := self._transcripts.pop(session, None):
            transcript.remove()

    def observe(self, event: Event) -> None:
        if type(event) is TaskStarted or (type(event) is StepStarted and self._welcome.display):
            self.redraw_soon()

    def redraw(self) -> None:
        current = self.transcript
        current.agents = self.session.agents
        entries = current.builder.root.children
        awaits_call = self.session.is_busy and len(entries) == 1 and isinstance(entries[0], RunLine)
        self._welcome.display = is_blank = current.is_empty or awaits_call
        for transcript in self._transcripts.values():
            transcript.display = transcript is current and not is_blank
        if is_blank:
            self._welcome.show(self.session, self.palette)

    @on(Input.Changed)
    def _search_anew(self, event: Input.Changed) -> None:
        self.transcript.search(event.value)

    @on(Input.Submitted)
    def _search_on(self) -> None:
        self.transcript.next_match(backwards=True)

    @on(Transcript.Searched)
    def _count_matches(self, event: Transcript.Searched) -> None:
        nothing = "no match" if self.search.input.value else ""
        self.search.tell(f"{event.position} of {event.total}" if event.total else nothing)

"""What the crew has used so far, in total and by agent."""

from collections.abc import Iterator
from decimal import Decimal
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from axcrew_tui.engine.core.events import CREW, ModelCharged, StepFinished, TaskStarted
from axcrew_tui.engine.core.metrics import Tally
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.text.display import cost_label, count, duration, money, one_line, plural
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.snapshot import Snapshot
from axcrew_tui.ui.widgets.frames import spread
from axcrew_tui.ui.widgets.lines import Lines, MakeLine

_BARS = "▁▂▃▄▅▆▇█"
_COLUMNS = {"Calls": 7, "Errors": 8, "In": 8, "Out": 8, "Latency": 9, "Tok/s": 7, "Cost": 12}


class MetricsPane(Pane):
    TITLE = "Metrics"
    STARTS_EMPTY = True
    REDRAWN_BY = (ModelCharged, StepFinished, TaskStarted)
    HELP = """\
## Metrics

Model calls, errors, tokens, cost, mean latency and output tokens a second. The bar is the share of the
budget that is spent: the latest task's of `limits.maxCostUSD`, or that of `--max-cost`, which also counts
what is set aside for calls of unknown cost. The sparkline shows each call's tokens in its agent's colour.
`≥` marks a lower bound, where a price or some usage is unknown.

| Key | Action |
|---|---|
| `r` | Reset the figures. The budget still counts what was spent |
"""
    BINDINGS = [Binding("r", "reset", "Reset")]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._figures = Lines()
        self._empty = Empty("Tokens, cost and speed appear here as the agents work.")

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._figures

    @property
    def _source(self) -> Snapshot | Session:
        return self.session.moment or self.session

    @property
    def _tallies(self) -> dict[str, Tally]:
        """Functions that are stages call no model, so they get a row only for their errors."""
        tallies = self._source.metrics.by_agent.items()
        return {name: tally for name, tally in tallies if name != CREW or tally.requests or tally.errors}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.session.moment is None or action != "reset"

    def action_reset(self) -> None:
        self.session.metrics.reset()
        self.session.activity.recent_calls.clear()
        self.redraw()
        self.screen.query("Header").refresh()

    def redraw(self) -> None:
        tallies, width = self._tallies, max(self.size.width - 3, 20)
        total = self._source.metrics.total
        spent = (
            f"{plural(total.requests, 'call')} · {cost_label(total.cost)}" if self.has_class("folded") else ""
        )
        self.show_moment(gist=spent if tallies else "no calls")
        self.fit(is_slight=not (tallies or self.session.is_resuming))  # or the chat would jump
        self.show_either(self._figures, self._empty, is_filled=bool(tallies))
        if tallies:
            by_agent = self._table(width) if width >= sum(_COLUMNS.values()) + 12 else self._cards(width)
            self._figures.show([*(line.copy for line in self._summary(width)), Text, *by_agent])

    def _summary(self, width: int) -> Iterator[Text]:
        palette, total = self.palette, self._source.metrics.total
        calls = f"{_tokens(total)} tokens · {plural(total.requests, 'call')}"
        yield spread(Text(cost_label(total.cost), f"bold {palette.text}"), Text(calls, palette.muted), width)
        crew = self.session.crew
        cap = crew.config.limits.max_cost_usd if crew else self.session.budget.cap
        if cap is not None and not self.session.moment:
            yield self._budget(cap, total, width)
        yield from self._sparkline(width)

    def _budget(self, cap: Decimal, total: Tally, width: int) -> Text:
        palette, budget, spent = self.palette, self.session.budget, self.session.activity.task_cost
        counted = spent.total
        if budget.cap is not None:
            cap, counted = budget.cap, budget.spent
            spent = Cost(budget.spent - budget.assumed, complete=total.cost.complete and not budget.assumed)
        share, known = (float(amount / cap) if cap else 1.0 for amount in (counted, spent.total))
        label = f" {_percent(known, spent.complete)} of ${cap:f}"
        length = max(width - len(label), 1)
        filled = min(max(round(share * length), bool(share)), length)
        colour = palette.error if share >= 1 else palette.warning if share >= 0.8 else palette.accent
        return Text.assemble(
            ("━" * filled, colour), ("━" * (length - filled), palette.line), (label, palette.muted)
        )

    def _sparkline(self, width: int) -> Iterator[Text]:
        palette = self.palette
        recent = list(self._source.activity.recent_calls)[-(width - 12) :]
        most = max((tokens for _, tokens in recent), default=1) or 1
        bar_width = 2 if len(recent) * 2 <= width - 12 else 1
        bars = [(_BARS[tokens * 7 // most] * bar_width, self.colour_of(agent)) for agent, tokens in recent]
        if bars:
            yield spread(Text.assemble(*bars), Text("tokens/call", palette.muted), width)

    def _cards(self, width: int) -> Iterator[MakeLine]:
        palette = self.palette

        def amount(agent: str, tally: Tally) -> Text:
            used = Text.assemble(
                (f"{_tokens(tally)} tok  ", palette.muted), (money(tally.cost), palette.text)
            )
            return spread(Text(one_line(agent), self.colour_of(agent)), used, width)

        def pace(tally: Tally) -> Text:
            calls = Text(plural(tally.requests, "call"), palette.muted)
            calls.append(f" · {tally.errors} err", palette.error if tally.errors else palette.muted)
            return spread(calls, Text(f"{_latency(tally)} · {_speed(tally)} tok/s", palette.muted), width)

        for agent, tally in self._tallies.items():
            yield partial(amount, agent, tally)
            yield partial(pace, tally)

    def _table(self, width: int) -> Iterator[MakeLine]:
        palette, metrics = self.palette, self._source.metrics

        def row(name: Text, cells: list[str], colour: str) -> Text:
            aligned = "".join(cell.rjust(room) for cell, room in zip(cells, _COLUMNS.values(), strict=True))
            name.truncate(width - len(aligned), overflow="ellipsis", pad=True)
            return Text.assemble(name, (aligned, colour))

        def cells(tally: Tally) -> list[str]:
            counts = (tally.requests, tally.errors, tally.usage.prompt, tally.usage.completion)
            return [*map(count, counts), _latency(tally), _speed(tally), money(tally.cost)]

        def agent_row(agent: str, tally: Tally) -> Text:
            return row(Text(one_line(agent), self.colour_of(agent)), cells(tally), palette.text)

        yield row(Text("Agent", palette.muted), list(_COLUMNS), palette.muted).copy
        yield from (partial(agent_row, *each) for each in self._tallies.items())
        yield Text().append("─" * width, palette.line).copy
        yield row(Text("Total", "bold"), cells(metrics.total), f"bold {palette.text}").copy


def _percent(share: float, is_complete: bool) -> str:
    if is_complete:
        return "<1%" if 0 < share < 0.01 else f"{share:.0%}"
    return "?" if share < 0.01 else f"≥{share:.0%}"


def _tokens(tally: Tally) -> str:
    return ("≥" if tally.unreported else "") + count(tally.usage.total)


def _latency(tally: Tally) -> str:
    return "–" if tally.latency is None else duration(tally.latency)


def _speed(tally: Tally) -> str:
    return "–" if tally.tokens_per_second is None else count(tally.tokens_per_second)

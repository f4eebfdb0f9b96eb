"""The functions that every crew has. Their docstrings go to the model, so they are short."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any, Literal

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.core.questions import ASK_USER, Question
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step import current_step
from axcrew_tui.engine.signature import Field
from axcrew_tui.engine.signature.dates import parse_date
from axcrew_tui.engine.signature.values import validate


async def current_date_time(format: Literal["iso", "datetime", "date"] = "iso") -> str:  # noqa: A002
    """The current date and time."""
    now = datetime.now().astimezone()
    if format == "iso":
        return now.isoformat(timespec="seconds")
    return f"{now:%Y-%m-%d}" if format == "date" else f"{now:%A %Y-%m-%d %H:%M:%S %Z}"


async def days_between_dates(startDate: str, endDate: str) -> int:
    """Days from startDate to endDate. Each is YYYY-MM-DD or "today"."""
    start, end = (
        date.today() if text.strip().lower() in ("today", "now") else parse_date(text)
        for text in (startDate, endDate)
    )
    return (end - start).days


async def calculate(expression: str) -> float:
    """Evaluate arithmetic, such as sqrt(2) * 3^2."""
    from axcrew_tui.engine.tools.arithmetic import evaluate

    return evaluate(expression)


async def get_state(key: str, state: State) -> Any:
    """Read a value from the crew's shared state."""
    if key not in state:
        raise LookupError(f"There is no key '{key}'. {suggest(key, state) or 'The state is empty.'}")
    return state[key]


async def set_state(key: str, value: Any, state: State) -> str:
    """Store a value in the crew's shared state."""
    validate((Field("value", "json", optional=True),), {"value": value}, "reply")  # for its size and depth
    state.set(key, value)
    return "Saved."


async def ask_user(question: str, choices: list[str] | None = None) -> str:
    """Ask the user for what only they know. Give choices only if the answer must be one of them."""
    step = current_step.get()
    if not (step and step.asker):
        raise CrewError("question", f"{ASK_USER} asks only in a task.", "Send the crew a message to try it.")
    asked = Question.of_call(step.agent, {"question": question, "choices": choices})
    return await step.asker.answer_to(asked, step)


BUILTIN_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "CurrentDateTime": current_date_time,
    "DaysBetweenDates": days_between_dates,
    "Calculate": calculate,
    "GetState": get_state,
    "SetState": set_state,
    ASK_USER: ask_user,
}


def is_builtin(function: Any) -> bool:
    return any(function is each for each in BUILTIN_FUNCTIONS.values())

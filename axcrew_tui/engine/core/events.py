"""Everything that happens is one of these events. Panes, metrics and commands only consume them."""

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from axcrew_tui.engine.base.errors import CrewError, Failure
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.usage import Cost, Usage

StepKind = Literal["agent", "model", "tool", "group"]
# "call" is an agent or a function. The others are groups, and a skipped stage is an empty one.
StageForm = Literal["call", "skipped", "stages", "parallel", "forEach", "item", "repeat", "round"]
CREW = "Crew"  # in place of an agent, for a group and for a function that is a stage
ServerStatus = Literal["stopped", "starting", "ready", "failed"]
# "again" repeats a message; "row" is one of a data set, and "judge" grades its answer.
# "try" holds the tries at one model step.
Purpose = Literal["message", "again", "lesson", "row", "judge", "try"]
OF_DATA: tuple[Purpose, ...] = ("row", "judge", "try")  # they are many, and belong to no conversation
Phase = Literal["before", "after"]
# "answered": the user's result stands in for the step. "edited": it ran, and the user changed its result.
# "tried": a reply that the user picked among the tries at this step.
ResultSource = Literal["ran", "recorded", "answered", "edited", "tried"]
TaskStatus = Literal["done", "failed", "cancelled"]


@dataclass(frozen=True, slots=True)
class StageMark:
    """What a step is among the crew's stages."""

    key: str  # its stage's place in the file, such as `stages[3].repeat[0]`
    form: StageForm
    number: int = 0  # of an item or a round, from 1
    count: int = 0  # of the items or the inner stages, or the most rounds
    reason: str = ""  # why it was skipped

    @property
    def path(self) -> tuple[int, ...]:
        """The indexes in its key."""
        return tuple(map(int, re.findall(r"\d+", self.key)))


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened, and where. `step` is `ROOT`, which is empty, outside any step."""

    task: str
    step: StepId
    agent: str


@dataclass(frozen=True, slots=True)
class TaskStarted(Event):
    conversation: str
    message: str
    inputs: dict[str, Any]  # those given by name, beside the message
    at: float
    purpose: Purpose = "message"
    models: dict[str, dict[str, str]] = field(default_factory=dict)  # the "override" and "default" in force
    forked_from: str = ""  # a task
    forked_at: str = ""  # its step; empty where an unfinished task was resumed
    is_in_history: bool = False  # the caller's own history ended with the message
    stages: list[dict[str, Any]] = field(default_factory=list)  # as in the file, with bare names spelt out
    is_program: bool = False  # the caller's own code made its calls, and `message` is its name
    shapes: dict[str, Any] = field(
        default_factory=dict
    )  # what each function among the stages takes and gives
    withheld: list[str] | None = None  # the crew file's examples that a row, or a fork of one, is not shown

    @property
    def is_of_row(self) -> bool:
        return self.purpose == "row" or self.withheld is not None

    @property
    def is_attached(self) -> bool:
        """Whether it is a run of a program under `attach`."""
        return self.is_program and "command" in self.inputs

    def require_repeatable(self) -> None:
        if self.is_attached:
            hint = (
                "Use `axcrew-tui attach --replay TASK -- COMMAND` "
                "or `axcrew-tui attach --fork TASK --at STEP -- COMMAND`."
            )
            raise CrewError(
                "input", f"Task {self.task} is a run of an attached program, not of a crew.", hint
            )
        if self.purpose == "judge":
            raise CrewError("input", f"Task {self.task} is a judge's grade.", "Name the task of its row.")
        if self.purpose == "try":
            message = f"Task {self.task} holds the tries at a step."
            raise CrewError("input", message, "Name the task that the step is from.")
        if self.is_program:
            message = (
                f"Task {self.task} was steered by a program's own code (crew.task), which no record holds."
            )
            hint = "Run the program again. To fork or replay such work, write its control flow as `stages`."
            raise CrewError("input", message, hint)

    @property
    def message_to_repeat(self) -> str | None:
        """What `Runner.run` takes to do this task again from the same start."""
        self.require_repeatable()
        return None if self.is_in_history else self.message


@dataclass(frozen=True, slots=True)
class TaskFinished(Event):
    status: TaskStatus
    outputs: dict[str, Any]
    error: Failure | None
    seconds: float


@dataclass(frozen=True, slots=True)
class StepStarted(Event):
    kind: StepKind
    name: str
    request: Any  # an agent's inputs, a tool's arguments or a ModelRequest
    at: float
    signature: str = ""  # of an agent
    is_edited: bool = False  # the user changed the request
    stage: StageMark | None = None  # None for a step that an agent asked for, and where there are no stages

    @property
    def is_side_by_side(self) -> bool:
        """Whether it is a group whose children run at once."""
        return self.stage is not None and self.stage.form in ("parallel", "forEach")


@dataclass(frozen=True, slots=True)
class StepFinished(Event):
    kind: StepKind
    name: str
    result: Any  # an agent's outputs, a tool's result or a Message; None after an error
    error: Failure | None
    seconds: float  # without pauses
    source: ResultSource = "ran"


@dataclass(frozen=True, slots=True)
class StepPaused(Event):
    """The step waits at the gate: before its start, or before its end."""

    name: str
    reason: str  # "approval", "question", or the breakpoint
    moment: Phase = "before"


@dataclass(frozen=True, slots=True)
class StepResumed(Event):
    pass


@dataclass(frozen=True, slots=True)
class HandedOff(Event):
    target: str


@dataclass(frozen=True, slots=True)
class OutputDelta(Event):
    """More text from a model step: of one typed output, or plain text where `field` is empty."""

    field: str
    text: str


@dataclass(frozen=True, slots=True)
class ThinkingDelta(Event):
    text: str


@dataclass(frozen=True, slots=True)
class ModelRetried(Event):
    """An attempt failed and the step starts over. The deltas that it sent are void."""

    attempt: int
    error: Failure
    wait_seconds: float


@dataclass(frozen=True, slots=True)
class RequestShortened(Event):
    """The model saw `context.shorten(request.messages, room)`, as the whole outgrew its context."""

    room: int


@dataclass(frozen=True, slots=True)
class ReplyRejected(Event):
    """This model step's reply did not fit the signature. Its deltas are void, and a repair follows."""

    reason: str


@dataclass(frozen=True, slots=True)
class ModelCharged(Event):
    """What one attempt used, whether it succeeded or not. `usage` is None where none was reported."""

    provider: str
    model: str
    usage: Usage | None
    cost: Cost
    streamed: bool
    writing_seconds: float  # from the first chunk to the last
    seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class StepLogged(Event):
    """What a tool printed or logged."""

    text: str


@dataclass(frozen=True, slots=True)
class ToolProgressed(Event):
    """How far a running tool is. `total` is None where it doesn't say."""

    done: float
    total: float | None
    message: str


@dataclass(frozen=True, slots=True)
class ToolAwaited(Event):
    """The task is stopping, and waits for this tool, which may have effects. Another stop leaves it."""

    name: str


@dataclass(frozen=True, slots=True)
class StateRead(Event):
    """The keys that a function looked at. A fork learns from them which parallel calls depend on which."""

    keys: list[str]


@dataclass(frozen=True, slots=True)
class CodeLoaded(Event):
    """The user's code that the task runs with. A replay learns from it what has changed."""

    fingerprints: dict[str, str]  # of each function and server, by a label such as `function refund`
    servers: dict[str, list[str]]  # by agent


@dataclass(frozen=True, slots=True)
class ResultReused(Event):
    """This tool step's result may come from other code than its task had."""

    code: str  # its label in `CodeLoaded`
    fingerprint: str  # `typed` for a result that the user gave, and empty where unknown


@dataclass(frozen=True, slots=True)
class ServerChanged(Event):
    """An MCP server's status or tools changed. It belongs to the crew, not to a task."""

    server: str
    status: ServerStatus


@dataclass(frozen=True, slots=True)
class StateChanged(Event):
    """A write to the state. `agent` is empty where the user made the change."""

    key: str
    value: Any
    deleted: bool = False
    exact: Any = None  # what brings back a value that is not plain JSON, such as a set

    def apply_to(self, state: dict[str, Any]) -> None:
        if self.deleted:
            state.pop(self.key, None)
        else:
            state[self.key] = self.value


@dataclass(frozen=True, slots=True)
class Progress(Event):
    """Slow set-up, such as a download. `total` is 0 where the length is unknown."""

    label: str
    done: int
    total: int
    unit: Literal["bytes", "tokens"] = "bytes"


@dataclass(frozen=True, slots=True)
class Warned(Event):
    message: str


Listener = Callable[[Event], None]
Settle = Callable[[], Awaitable[None]]


class EventBus:
    """The listeners, called in turn. One that raises is logged, and the task goes on."""

    def __init__(self) -> None:
        self._listeners: tuple[Listener, ...] = ()
        self.settlers: list[Settle] = []

    async def settle(self) -> None:
        """A call or an answer is about to leave, so those who keep events make sure of all so far."""
        for settler in self.settlers:
            await settler()

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Add a listener, and return the function that removes it."""
        self._listeners += (listener,)

        def unsubscribe() -> None:
            self._listeners = tuple(other for other in self._listeners if other is not listener)

        return unsubscribe

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:
                logging.getLogger("axcrew_tui").exception("A listener failed on %s", type(event).__name__)

"""The histories that a program leaves with the provider, and refers to by id.

They are OpenAI's stored responses and conversations, and Anthropic's threads.
"""

from collections import deque
from typing import Any, NamedTuple

from axcrew_tui.engine.attach.wire.native import NativeRequest
from axcrew_tui.engine.attach.wire.reader import Reply
from axcrew_tui.engine.attach.wire.values import as_object, as_text, is_own_id, without
from axcrew_tui.engine.models.protocols import Json

_SHORT_HISTORY = 4  # which is read faster than it is looked up


class _Stored(NamedTuple):
    earlier: str  # a response from before this run, which only the provider has
    input: list[Any]
    output: list[Json]


class ResponseStore:
    """What one run of a program has sent and got."""

    def __init__(self) -> None:
        self._responses: dict[str, _Stored] = {}
        self._recent = deque[NativeRequest](maxlen=16)  # the last request of each long history
        self._threads: dict[str, Json] = {}  # by reply: the fields that the next request leaves out
        self._items: dict[str, Json] = {}
        self._latest: dict[int, list[Any]] = {}  # the last input of each conversation

    def expand(self, request: NativeRequest) -> NativeRequest:
        """The request with its whole history. It is sent inline if a part of it is ours."""
        if request.protocol == "anthropic":
            request = self._with_thread(request)
        elif request.protocol == "responses":
            request = self._with_responses(request)
        if len(request.dialect.history(request.expanded)) > _SHORT_HISTORY:
            if earlier := next(filter(request.follows, self._recent), None):
                self._recent.remove(earlier)
            self._recent.appendleft(request)
        return request

    def remember(self, request: NativeRequest, reply: Reply) -> None:
        """`request` is as `expand` gave it, and `reply` as the program got it."""
        history, data = request.dialect.history(request.expanded), request.expanded
        if request.protocol == "anthropic" and data.get("thread"):
            head = {key: data[key] for key in ("system", "tools") if key in data}
            said = {"role": "assistant", "content": reply.output}
            self._threads[reply.id] = head | {"messages": [*history, said]}
        elif request.protocol == "responses" and reply.id and data.get("store") is not False:
            stored = _Stored(as_text(data.get("previous_response_id")), self._shared(history), reply.output)
            self._responses[reply.id] = stored
            if conversation := request.conversation:
                self._responses[conversation] = stored
            self._items |= {item_id: item for item in reply.output if (item_id := as_text(item.get("id")))}

    def _with_responses(self, request: NativeRequest) -> NativeRequest:
        given = request.dialect.history(request.data)
        items = [self._resolved(item) for item in given]
        expanded = request.data | {"input": items}
        if before := self._responses.get(request.previous_response_id or request.conversation):
            history = [*before.input, *before.output, *items]
            expanded = without(expanded, "previous_response_id", "conversation") | {"input": history}
            expanded |= {"previous_response_id": before.earlier} if before.earlier else {}
        referred = expanded["input"] if request.conversation else items  # it lacks each reply that we wrote
        ids = [request.previous_response_id, *(as_object(item).get("id") for item in referred)]
        if any(map(is_own_id, ids)):
            inline = request.inline(expanded)
            inline.conversation = request.conversation
            return inline
        return request.referring_to(expanded) if before or items != given else request

    def _with_thread(self, request: NativeRequest) -> NativeRequest:
        earlier = as_text(as_object(request.data.get("thread")).get("previous_message_id"))
        if not (earlier and (held := self._threads.get(earlier))):
            return request
        history = [*held["messages"], *request.dialect.history(request.data)]
        expanded = request.data | held | {"messages": history, "thread": {"type": "create"}}
        return request.inline(expanded) if is_own_id(earlier) else request.referring_to(expanded)

    def _resolved(self, item: Any) -> Any:
        known = as_object(item)
        is_reference = known.get("type") == "item_reference" or known.keys() == {"id"}
        return self._items.get(as_text(known.get("id")), item) if is_reference else item

    def _shared(self, items: list[Any]) -> list[Any]:
        """A program that sends its whole history each time would fill the memory with copies of it."""
        key = hash(repr(items[:2]))
        known = self._latest.get(key, ())
        shared = [old if old == new else new for old, new in zip(known, items, strict=False)]
        self._latest[key] = shared + items[len(shared) :]
        return self._latest[key]

"""The histories that a program leaves with the provider in the Responses protocol, and refers to by id."""

from typing import Any, NamedTuple

from axcrew_tui.engine.attach.wire.native import NativeRequest
from axcrew_tui.engine.attach.wire.reader import Reply
from axcrew_tui.engine.attach.wire.values import as_object, as_text, is_own_id, without
from axcrew_tui.engine.models.protocols import Json


class _Stored(NamedTuple):
    earlier: str  # a response from before this run, which only the provider has
    input: list[Any]
    output: list[Json]


class ResponseStore:
    """What one run of a program has sent and got. It leaves the other protocols alone."""

    def __init__(self) -> None:
        self._responses: dict[str, _Stored] = {}
        self._items: dict[str, Json] = {}
        self._latest: dict[int, list[Any]] = {}  # the last input of each conversation

    def expand(self, request: NativeRequest) -> NativeRequest:
        """The request with its whole history. It is sent inline if a part of it is ours."""
        if request.protocol != "responses":
            return request
        given = request.dialect.history(request.data)
        items = [self._resolved(item) for item in given]
        has_own = is_own_id(request.previous_response_id) or any(
            is_own_id(as_object(item).get("id")) for item in items
        )
        expanded = request.data | {"input": items}
        if before := self._responses.get(request.previous_response_id):
            expanded = without(expanded, "previous_response_id") | {
                "input": [*before.input, *before.output, *items]
            }
            expanded |= {"previous_response_id": before.earlier} if before.earlier else {}
        elif not has_own and items == given:
            return request
        return request.inline(expanded) if has_own else request.referring_to(expanded)

    def remember(self, request: NativeRequest, reply: Reply) -> None:
        """`request` is as `expand` gave it, and `reply` as the program got it."""
        if request.protocol != "responses" or not reply.id or request.data.get("store") is False:
            return
        items = self._shared(request.dialect.history(request.expanded))
        earlier = as_text(request.expanded.get("previous_response_id"))
        self._responses[reply.id] = _Stored(earlier, items, reply.output)
        self._items |= {item_id: item for item in reply.output if (item_id := as_text(item.get("id")))}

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

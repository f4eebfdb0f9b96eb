"""Sparing the embedded model the reading of a prompt's start, which is the same in every run."""

import asyncio
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any, cast

from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.messages import PLAYBOOK_PARTS, ModelRequest
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.models.direct import DirectTransport
from axcrew_tui.engine.models.embedded import Server, prefix_files
from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.local import report_reading
from axcrew_tui.engine.models.protocols import Post
from axcrew_tui.engine.models.reply import ReplyChunk
from axcrew_tui.engine.models.transports import Transport


class Slot:
    """The one place in which the server holds a prompt. It reuses whatever start a new prompt shares."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._key: str | None = None  # of the prefix that it holds; "" if not known, None at first
        self._used: set[str] = set()
        self._lock: tuple[object, asyncio.Lock] = None, asyncio.Lock()

    @property
    def lock(self) -> asyncio.Lock:
        """Held from `prepare` to the end of its request. Each event loop needs its own."""
        if self._lock[0] is not (loop := asyncio.get_running_loop()):
            self._lock = loop, asyncio.Lock()
        return self._lock[1]

    async def prepare(
        self,
        transport: Transport,
        body: dict[str, Any],
        request: ModelRequest,
        step: Step,
        *,
        saves: bool = True,
    ) -> None:
        """Restores the request's prefix, or reads and saves it. A fault here costs only time.

        An agent has one file, whatever its playbook, so a new prefix starts from the old one and replaces it.
        """
        key, fixed = (
            self._key_of(body),
            {k: v for k, v in request.instructions.items() if k not in PLAYBOOK_PARTS},
        )
        name = prefix_files.digest([self._server.fingerprint, step.agent, fixed, body.get("tools")])
        is_under_way = key in self._used and any(each["role"] == "assistant" for each in body["messages"])
        # Otherwise the server's memory has more of this prompt than the file.
        if key != self._key and not is_under_way and (saves or name not in self._used):
            call = partial(self._call, transport, step)
            is_empty, self._key = self._key is None, ""
            with suppress(Fault, OSError):
                await _load(call, name, await _tokens(call, _prefix(body)), is_empty, saves)
        self._used |= {key, name}
        self._key = key

    async def read_ahead(
        self, transport: Transport, body: dict[str, Any], request: ModelRequest, step: Step
    ) -> None:
        """The same for a request that lacks its last message, and then its history too."""
        if self._key_of(body) in self._used:
            return
        await self.prepare(transport, body, request, step)
        if body["messages"] != _prefix(body)["messages"]:
            call = partial(self._call, transport, step)
            with suppress(Fault):
                await _read(call, await _tokens(call, body))

    def _key_of(self, body: dict[str, Any]) -> str:
        return prefix_files.digest([self._server.fingerprint, _prefix(body)])

    async def _call(self, transport: Transport, step: Step, path: str, **body: Any) -> ReplyChunk:
        answers = []

        def hear(chunk: ReplyChunk) -> None:
            if "prompt_progress" in chunk:
                report_reading(chunk, step)
            elif "error" in chunk:
                raise Fault.of_report(chunk["error"])
            elif chunk.keys() - {"done"}:
                answers.append(chunk)

        url = self._server.url.removesuffix("v1") + path
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self._server.key}"}
        await cast(DirectTransport, transport).post(Post(url, headers, body), hear)
        return answers[-1] if answers else {}


shared_slot = cache(Slot)
Call = partial[Any]


def _prefix(body: dict[str, Any]) -> dict[str, Any]:
    """A request without its conversation, which never goes to these files."""
    system = [each for each in body["messages"][:1] if each["role"] == "system"]
    return {"messages": system, "tools": body.get("tools", [])}


async def _tokens(call: Call, body: dict[str, Any]) -> list[int]:
    """What the prompts of two different next messages start with, whatever the model's template."""
    prompts = []
    for text in "a1":
        messages = [*map(dict, body["messages"]), {"role": "user", "content": text}]
        rendered = await call(
            "apply-template", messages=messages, tools=list(map(dict, body.get("tools", ())))
        )
        prompts.append((await call("tokenize", content=rendered["prompt"], add_special=True))["tokens"])
    return [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], zip(*prompts, strict=False))]


async def _load(call: Call, key: str, tokens: list[int], is_empty: bool, saves: bool) -> None:
    path, saved = prefix_files.path_of(key, tokens), prefix_files.find(key)
    if saved:
        if not is_empty:  # an unlike prompt moves what is in the slot to the server's memory
            await call("completion", prompt=tokens[-1:], n_predict=0)
        try:
            await call("slots/0?action=restore", filename=saved.name)
        except Fault:
            saved.unlink()  # at once, as a damaged file can end the server
        else:
            if saved == path:
                return
    if not saves:
        return
    await _read(call, tokens)
    await _save(call, path, len(tokens))
    if saved and saved != path:
        saved.unlink(missing_ok=True)


async def _read(call: Call, tokens: list[int]) -> None:
    await call("completion", prompt=tokens, n_predict=0, stream=True, return_progress=True)


async def _save(call: Call, path: Path, count: int) -> None:
    draft = prefix_files.new_draft()
    try:
        # More would be the conversation of a crew on another loop, which came in between.
        if (await call("slots/0?action=save", filename=draft.name))["n_saved"] == count:
            await in_thread(partial(prefix_files.keep, draft, path))
    finally:
        draft.unlink(missing_ok=True)

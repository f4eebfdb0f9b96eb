"""One server over all its sessions: starting, failing, reconnecting and stopping."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import Context
from importlib import import_module
from typing import TYPE_CHECKING, Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.asker import Asker
from axcrew_tui.engine.core.events import Listener, ServerChanged, ServerStatus
from axcrew_tui.engine.core.schemas import schema_faults
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.tools.mcp.listing import ListedTool, Prompt, Resource
from axcrew_tui.engine.tools.mcp.log import ServerLog
from axcrew_tui.engine.tools.mcp.params import ServerParams
from axcrew_tui.engine.tools.mcp.resources import resource_tools
from axcrew_tui.engine.tools.mcp.tokens import TokenFile

if TYPE_CHECKING:
    from axcrew_tui.engine.tools.mcp.requests import Request
    from axcrew_tui.engine.tools.mcp.session import McpSession
    from axcrew_tui.engine.tools.mcp.sign_in import SignIn

_SLOW_START_SECONDS = 10.0
_MOST_TRIES = 3  # of a request that was refused unrun: for a sign-in, and for the session that this ends


class SignInNeeded(Exception):
    def __init__(self, refusal: BaseException) -> None:
        super().__init__("It needs a sign-in.")
        self.refusal = refusal


class McpConnection:
    def __init__(self, name: str, params: ServerParams, publish: Listener, asker: Asker, login: str) -> None:
        """`login` is the command that signs in to it."""
        self.name, self.target, self.unset_variables = name, params.target, params.unset
        self.status: ServerStatus = "stopped"
        self.error = ""
        # The last known, also after a death.
        self.tools: list[ListedTool] = []
        self.resources: list[Resource] = []
        self.prompts: list[Prompt] = []
        self.params, self.asker, self.output = params, asker, ServerLog(params.redact)
        self._publish, self._login = publish, login
        self._task: asyncio.Task[None] | None = None
        self._session: McpSession | None = None
        self._oauth: SignIn | None = None
        self._refusal: BaseException | None = None  # of the last start, if a sign-in would help
        self._began = 0.0
        self._settled = asyncio.Event()
        self._stopping = self._closed = False
        self._start_failed = self._start_failed_slowly = False

    @property
    def needs_sign_in(self) -> bool:
        return self.status == "failed" and self._refusal is not None

    @property
    def is_signed_in(self) -> bool:
        return self.params.may_sign_in and TokenFile(self.params.url).path.exists()

    @property
    def _is_signing_in(self) -> bool:
        return self._oauth is not None and self._oauth.is_under_way

    def log(self) -> str:
        return self.output.text()

    def start(self) -> None:
        """Begin a session unless one is under way."""
        if self._closed or self._task:
            return
        self._stopping, self._settled, self._began = False, asyncio.Event(), time.time()
        # It outlives the step that happens to start it, so it takes nothing of that step's context.
        self._task = asyncio.create_task(self._run_session(), name=f"mcp {self.name}", context=Context())
        self._task.add_done_callback(self._on_ended)
        self._change("starting", f"Starting {self.target}")

    async def prepare(self, *, retry: bool) -> None:
        """Wait for current tools. A failed start is tried again only with `retry`, a slow one unawaited."""
        if retry and self._start_failed and not self._is_signing_in:
            self.start()
        if not self._start_failed or self._is_signing_in or (self._task and not self._start_failed_slowly):
            await self._connect()
        if self._session and self.status == "ready":
            await self._session.wait_for_listing()

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        return await self._request(tool, lambda request: request.call_tool(tool, arguments))

    async def list_resources(self, arguments: dict[str, Any]) -> Any:
        contains = str(arguments.get("contains") or "")
        return await self._request("The listing", lambda request: request.list_resources(contains))

    async def read_resource(self, arguments: dict[str, Any]) -> Any:
        if faults := schema_faults(resource_tools(self.name)[1].parameters, arguments):
            raise CrewError("tool", faults)
        return await self._request("The reading", lambda request: request.read_resource(arguments["uri"]))

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Any:
        """Its text, or with attachments the same form as a tool's result."""
        return await self._request(name, lambda request: request.get_prompt(name, arguments))

    async def sign_in(self) -> None:
        """Now, whether or not the server has asked for it. Then it connects."""
        oauth = await self._require_oauth()
        await self._renew(oauth, None if self.is_signed_in else self._refusal, time.time())
        self.start()

    async def sign_out(self) -> str:
        """Returns how it went, in words."""
        oauth = await self._require_oauth()
        if not self.is_signed_in:
            return "Not signed in."
        await self._stop()
        if await oauth.sign_out():
            return "Signed out."
        return "Signed out here. The server has not confirmed that it revoked the tokens."

    def oauth(self) -> "SignIn | None":
        """Call it only once the SDK is loaded."""
        from axcrew_tui.engine.tools.mcp.sign_in import SignIn

        if self._oauth is None and self.params.may_sign_in:
            self._oauth = SignIn(self.name, self.params, self.asker)
        return self._oauth

    def update(
        self,
        *,
        tools: list[ListedTool] | None = None,
        resources: list[Resource] | None = None,
        prompts: list[Prompt] | None = None,
    ) -> None:
        """Takes a list that the session has fetched. That of the tools makes the server ready."""
        before = self.tools, self.resources, self.prompts
        self.tools = self.tools if tools is None else tools
        self.resources = self.resources if resources is None else resources
        self.prompts = self.prompts if prompts is None else prompts
        has_changed = before != (self.tools, self.resources, self.prompts)
        if has_changed if self.status == "ready" else tools is not None:
            self.error, self._start_failed = "", False
            self._change("ready", f"Ready. Tools: {len(self.tools)}.")

    async def restart(self) -> None:
        """A failure shows in `status` and `error`."""
        await self._stop()
        await self._connect()

    async def close(self) -> None:
        self._closed = True
        await self._stop()

    async def _request(self, name: str, send: Callable[["Request"], Awaitable[Any]]) -> Any:
        for tries_left in reversed(range(_MOST_TRIES)):
            await self._connect()
            session, task, began = self._session, self._task, time.time()
            if session is None or task is None or self._closed:
                break
            try:
                return await session.request(name, send)
            except CrewError as error:
                message = self.params.redact(error.failure.message)
                raise CrewError("tool", message, error.failure.hint) from None
            except SignInNeeded as need:
                if not tries_left:
                    raise CrewError("auth", f"The MCP server '{self.name}' refuses the sign-in.") from None
                try:
                    await self._renew(await self._require_oauth(), need.refusal, began)
                except CrewError as error:
                    raise CrewError("auth", f"The MCP server '{self.name}' refused {name}. {error}") from None
            except ConnectionRefusedError:  # it never ran, so it is safe to send again
                await asyncio.wait([task])
            except ConnectionResetError:
                await asyncio.wait([task])
                message = (
                    f"The MCP server '{self.name}' stopped during the call, which may have had its effect."
                )
                raise CrewError("tool", f"{message} {self.error}".rstrip()) from None
        raise CrewError("tool", f"The MCP server '{self.name}' is not available. {self.error}".rstrip())

    async def _connect(self) -> None:
        """The sign-in is the caller's, so it ends with the caller, and a start by itself asks nothing."""
        if not (self.needs_sign_in and self._is_signing_in):
            await self._settle()
        if self.needs_sign_in and self._oauth:
            try:
                await self._renew(self._oauth, self._refusal, self._began)
            except CrewError as error:
                cause = str(error)
            else:
                await self._settle()
                cause = "It refuses the new sign-in."
            if self.needs_sign_in:
                self.error = cause
                self._change("failed", cause)

    async def _settle(self) -> None:
        if self._task and self._session and self._session.is_ending:
            await asyncio.wait([self._task])
        while not self._closed:  # again if a restart cuts this start short
            self.start()
            await self._settled.wait()
            if self.status in ("ready", "failed"):
                return

    async def _require_oauth(self) -> "SignIn":
        self._require_variables()
        await _load_sdk()
        if oauth := self.oauth():
            return oauth
        cause = "has credentials of its own in the crew file" if self.params.url else "is not at a URL"
        raise CrewError("input", f"The MCP server '{self.name}' {cause}, so it has no sign-in.")

    async def _renew(self, oauth: "SignIn", refusal: BaseException | None, since: float) -> None:
        try:
            await oauth.renew(refusal, since, self._login)
        except CrewError as error:
            raise CrewError(error.kind, self.params.redact(str(error))) from None

    async def _stop(self) -> None:
        if task := self._task:
            self._stopping = True
            if self._session:
                self._session.end()
            else:
                task.cancel()
            await asyncio.wait([task])

    def _require_variables(self) -> None:
        if self.unset_variables:
            names = ", ".join(self.unset_variables)
            hint = "Set each in the environment or in .env."
            if not all(name.isidentifier() for name in self.unset_variables):
                hint = "Only an editor fills that: write ${NAME} in its place, and set NAME in .env."
            raise CrewError("config", f"Not set: {names}.", hint)

    async def _run_session(self) -> None:
        self._require_variables()
        session: McpSession = (await _load_sdk()).McpSession(self)
        self._session, began = session, time.monotonic()
        try:
            cause = await session.run()
        except TimeoutError:
            cause = f"It did not start within {self.params.start_seconds:g} s."
        slow = min(_SLOW_START_SECONDS, self.params.start_seconds)
        self._start_failed_slowly = self.status != "ready" and time.monotonic() - began >= slow
        raise CrewError("tool", cause)

    def _on_ended(self, task: asyncio.Task[None]) -> None:
        cause = None if task.cancelled() else task.exception()
        self._task = self._session = None
        self._refusal = cause.refusal if isinstance(cause, SignInNeeded) else None
        if self._stopping or cause is None:
            self.error, self._start_failed = "", False
            self._change("stopped", "Stopped.")
        else:
            self.error, self._start_failed = self.params.redact(str(cause)), self.status != "ready"
            self._change("failed", self.error)

    def _change(self, status: ServerStatus, note: str) -> None:
        self.status = status
        self.output.note(note)
        if status != "starting":
            self._settled.set()
        self._publish(ServerChanged("", ROOT, "", self.name, status))


async def _load_sdk() -> Any:
    return await in_thread(lambda: import_module("axcrew_tui.engine.tools.mcp.session"))

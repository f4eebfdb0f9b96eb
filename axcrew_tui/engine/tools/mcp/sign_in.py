"""OAuth for one server, on the SDK's client. A connection only uses tokens; whoever needs it signs in."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator
from typing import Any

import httpx2
from mcp.client import oauth

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.asker import Asker
from axcrew_tui.engine.core.questions import Question
from axcrew_tui.engine.tools.mcp.http import Refusal, http_client
from axcrew_tui.engine.tools.mcp.params import ServerParams
from axcrew_tui.engine.tools.mcp.tokens import TokenFile, secrets_of_record

_CLIENT_NAME = "axcrew-tui"


class _Store(oauth.InMemoryOAuthStore):
    """The SDK's store, with the tokens in their file. A sign-in that is under way needs none."""

    def __init__(self, params: ServerParams) -> None:
        super().__init__()
        self._params, self.file = params, TokenFile(params.url)

    async def get(self, key: oauth.StoreKey) -> str | None:
        if key.kind != "tokens":
            return await super().get(key)
        record = self.file.read()
        self._params.hide_tokens(secrets_of_record(record))
        return record

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        if key.kind != "tokens":
            return await super().compare_and_set(key, expected, value, ttl)
        self._params.hide_tokens(secrets_of_record(value))
        return await in_thread(lambda: self.file.replace(expected, value))


class _Steps(oauth.OAuthSteps):
    """The SDK's steps, which here keep the sign-in page's URL: it hands on only a local one."""

    page = ""

    async def start_authorization(self, *args: Any, **params: str | None) -> oauth.PendingAuthorization:
        pending = await super().start_authorization(*args, **params)
        self.page = pending.url
        return pending


class SignIn(httpx2.Auth):
    def __init__(self, server: str, params: ServerParams, asker: Asker) -> None:
        self._server, self._params, self._asker = server, params, asker
        self._store, self._steps = _Store(params), _Steps()
        self.is_active = False  # whether requests carry its tokens
        self._issuer = ""
        self._one_at_a_time = asyncio.Lock()
        self._last_failure: tuple[float, CrewError] | None = None
        self._auth = oauth.OAuthApp(
            _CLIENT_NAME,
            store=self._store,
            server_settings=self._settings,
            steps=self._steps,
            http_client_factory=self._http_client,
        ).auth(params.url, user_id="local")

    def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        return self._auth.async_auth_flow(request) if self.is_active else super().async_auth_flow(request)

    @property
    def is_under_way(self) -> bool:
        return self._one_at_a_time.locked()

    async def load(self) -> oauth.Tokens | None:
        """The stored tokens, which are used from now on."""
        tokens = await self._auth.get_tokens() if self._store.file.read() else None
        self.is_active = tokens is not None
        self._issuer = tokens.authorization_server.issuer if tokens else ""
        return tokens

    async def renew(self, refusal: BaseException | None, since: float, command: str) -> None:
        """Sign in, unless that has happened since the refused attempt began. `command` does it elsewhere."""
        async with self._one_at_a_time:
            was_active, tokens = self.is_active, await self.load()
            if refusal and tokens and (not was_active or tokens.issued_at > since):
                return
            if self._last_failure and self._last_failure[0] > since:
                raise CrewError.of(self._last_failure[1].failure)
            try:
                await self._sign_in(refusal, command)
            except CrewError as error:
                self._last_failure = time.time(), error
                raise
            await self.load()

    async def sign_out(self) -> bool:
        """Returns whether the server has revoked the tokens too."""
        try:
            return await self.load() is not None and await self._auth.delete_tokens()
        except (CrewError, oauth.OAuthError):  # a broken file goes all the same
            return False
        finally:
            self._store.file.path.unlink(missing_ok=True)
            self.is_active = False

    async def _sign_in(self, refusal: BaseException | None, command: str) -> None:
        challenge: oauth.Challenge | None = getattr(refusal, "challenge", None)
        # A server that only wants a key answers 401 too.
        may_want_key = isinstance(refusal, Refusal) and not (challenge and challenge.resource_metadata_url)
        if not self._asker.has_user:
            if may_want_key:
                raise CrewError("auth", str(refusal), f"If it signs you in by browser, run `{command}`.")
            raise CrewError("auth", "It needs a sign-in, and nobody can be asked.", f"Run `{command}`.")
        self._steps.page = ""
        try:
            async with self._asker.turn(f"The MCP server '{self._server}'"):
                if self._params.client_id:
                    self._issuer = await self._find_issuer(challenge)
                await self._authorize(challenge)
        except oauth.OAuthError as error:
            if may_want_key and not self._steps.page:
                raise CrewError("auth", str(refusal), f"No sign-in could start. {explain(error)}") from None
            raise CrewError("auth", f"The sign-in failed. {explain(error)}") from None

    async def _authorize(self, challenge: oauth.Challenge | None) -> None:
        """Ends when the browser comes back, whether or not the question was answered."""
        stopped: list[Exception] = []

        async def ask(_: str) -> None:
            message = f"Sign in at {httpx2.URL(self._steps.page).host} to let axcrew-tui use it."
            question = Question(f"The MCP server '{self._server}'", message, {}, self._steps.page, True)
            try:
                if await self._asker.ask_in_turn(question) is None:
                    raise CrewError("auth", "The sign-in was declined.")
            except Exception as error:  # the SDK would keep only its type's name
                stopped.append(error)
                raise

        try:
            await oauth.authorize_in_browser(self._auth, challenge, open_url=ask, timeout=math.inf)
        except oauth.OAuthError:
            if stopped:
                raise stopped[0] from None
            raise

    async def _find_issuer(self, challenge: oauth.Challenge | None) -> str:
        context = oauth.StepContext(
            server_url=self._params.url, challenge=challenge, http_client_factory=self._http_client
        )
        return (await self._steps.discover(context)).authorization_server.issuer

    async def _settings(self, _: oauth.AuthContext) -> oauth.ServerSettings:
        params, client = self._params, None
        port = params.oauth.callback_port
        if params.client_id and self._issuer:
            client = oauth.RegisteredClient(
                issuer=self._issuer, client_id=params.client_id, client_secret=params.client_secret or None
            )
        # A client that was registered by hand needs an address that can be known beforehand.
        path = "/callback" if client else "/{issuer_hash}/callback"
        return oauth.ServerSettings(
            client=client,
            scopes=params.oauth.scopes or None,
            redirect_uri=f"http://localhost:{port}{path}" if port else f"http://127.0.0.1:0{path}",
            allow_fixed_redirect_uri=client is not None,
        )

    def _http_client(self) -> httpx2.AsyncClient:
        return http_client(self._params)


def explain(error: oauth.OAuthError) -> str:
    """Without the SDK's advice to programmers."""
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return f"Register a client at {error.issuer}, and set `oauth.clientId` and `oauth.callbackPort`."
    if error.reason == "insecure_server_url":
        return "Tokens are sent only over https://, or to this machine."
    if error.reason == "store_failed":
        return f"Its tokens cannot be kept: {error.__cause__}"
    return f"{str(error).partition('. ')[0].rstrip('.')}. {(error.description or '')[:300]}".rstrip()

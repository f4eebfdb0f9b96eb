"""The transport for all that we don't speak ourselves, by litellm."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from axcrew_tui.engine.collector import without_collecting
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.reply import Chunk

# Given no key, litellm would send the provider's usual one to whatever URL it has.
_NO_KEY = "no-key"
_AWS_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_importing = threading.Lock()


def load_litellm() -> Any:
    """Takes seconds the first time, so call it in a thread."""
    with _importing:
        return _import_litellm()


@cache
def _import_litellm() -> Any:
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True",  # else it downloads these two
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
        LITELLM_MODE="PRODUCTION",  # else it loads a .env of its own finding
    )
    with without_collecting():
        import litellm
    module: Any = litellm
    module.suppress_debug_info = True
    module.disable_token_counter = True
    module.drop_params = module.modify_params = True
    module.REPEATED_STREAMING_CHUNK_LIMIT = float("inf")  # a long table rule is a valid answer
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings|.*`ReadOnly` qualifier")
    _stop_following_redirects()
    return module


def _stop_following_redirects() -> None:
    """litellm has no switch for this, and would take `x-api-key` and the prompt along to any host."""
    from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport

    transport: Any = LiteLLMAiohttpTransport
    send = transport.handle_async_request

    async def send_once(self: Any, request: Any) -> Any:
        response = await send(self, request)
        if request.method == "POST":
            response.headers.pop("location", None)
        return response

    transport.handle_async_request = send_once


class TranslatedTransport:
    _open = 0  # all of them share litellm's connections

    def __init__(self, litellm: Any, variables: Mapping[str, str]) -> None:
        self._litellm, self._variables = litellm, variables
        TranslatedTransport._open += 1

    async def close(self) -> None:
        TranslatedTransport._open -= 1
        if not TranslatedTransport._open:
            await self._litellm.close_litellm_async_clients()

    async def send(self, endpoint: Endpoint, body: dict[str, Any], on_chunk: Callable[[Chunk], None]) -> None:
        body.pop("stream_options", None)  # with it, litellm invents the usage that a provider leaves out
        try:
            reply = await self._litellm.acompletion(
                **body, **self._target(endpoint), num_retries=0, max_retries=0
            )
            if body["stream"]:
                await self._relay(reply, on_chunk)
            else:
                whole = reply.model_dump(exclude_none=True)
                whole["choices"][0]["finish_reason"] = _true_ending(reply.choices[0])
                on_chunk(whole)
        except Fault:
            raise
        except Exception as error:
            raise self._fault(error) from error

    async def _relay(self, stream: Any, on_chunk: Callable[[Chunk], None]) -> None:
        from litellm.litellm_core_utils.streaming_handler import calculate_total_usage

        try:
            async for chunk in stream:
                if not chunk.choices:
                    continue
                choice = chunk.choices[0]
                # litellm says "stop" for a stream that was merely cut off.
                really_ended = stream.received_finish_reason or stream.intermittent_finish_reason
                finish_reason = _true_ending(choice) if really_ended else None
                delta = choice.delta.model_dump(exclude_none=True)
                on_chunk({"choices": [{"delta": delta, "finish_reason": finish_reason}]})
        finally:
            on_chunk({"usage": calculate_total_usage(stream.chunks).model_dump()})
            await stream.aclose()

    def _target(self, endpoint: Endpoint) -> dict[str, Any]:
        args, route, model = endpoint.config.provider_args, endpoint.provider.route, endpoint.model
        target: dict[str, Any] = {
            "api_base": endpoint.url or None,
            "api_key": endpoint.key or (_NO_KEY if endpoint.url else None),
            "timeout": 24 * 3600,  # the client's own timeout applies
        }
        if endpoint.provider.name == "openai-responses":
            model = f"responses/{model}"
        elif route == "azure":
            model = args.deployment_name or model
            version = args.version and args.version.removeprefix("api-version=")
            target |= {"api_version": version, "base_model": f"azure/{endpoint.model}"}
        elif route == "vertex_ai":
            target |= {"vertex_project": args.project_id, "vertex_location": args.region}
        elif route == "bedrock":
            target["aws_region_name"] = args.region or self._variables.get("AWS_REGION")
            if not endpoint.url:
                target |= {name.lower(): self._variables.get(name) for name in _AWS_VARIABLES}
        elif route == "ollama_chat":
            # For an unlisted model litellm makes blocking calls to Ollama's default port, whatever the URL.
            facts = {"litellm_provider": route, "mode": "chat", "supports_function_calling": True}
            self._litellm.model_cost.setdefault(f"{route}/{model}", facts)
        return {"model": f"{route}/{model}"} | {
            key: value for key, value in target.items() if value is not None
        }

    def _fault(self, error: Exception) -> Fault:
        """litellm gives broken connections a status of its own, so the chain of causes decides."""
        causes: list[BaseException] = [error]
        while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
            causes.append(cause)
        names = {type(cause).__name__ for cause in causes}
        for cause in causes:
            if type(cause).__name__.endswith("HTTPStatusError"):
                response = cause.response  # type: ignore[attr-defined]
                return Fault.of_status(response.status_code, _said(error), response.headers)
        if names & {"ConnectError", "ConnectTimeout", "ClientConnectorError"}:
            return Fault("connection", str(causes[-1]), reached=False)
        if names & {"ReadError", "RemoteProtocolError", "ClientPayloadError", "JSONDecodeError"}:
            return Fault("connection", "it broke before the reply was whole")
        headers = getattr(error, "litellm_response_headers", None)
        return Fault.of_status(getattr(error, "status_code", None) or 400, _said(error), headers)


def _true_ending(choice: Any) -> Any:
    """litellm also says "stop" for endings such as Gemini's MALFORMED_FUNCTION_CALL."""
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    return native if native and choice.finish_reason == "stop" else choice.finish_reason


def _said(error: Exception) -> str:
    text = str(getattr(error, "message", error)).split("\nTraceback")[0]
    return text.partition("Exception - ")[2] or text

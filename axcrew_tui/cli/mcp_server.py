"""A crew's agents as the tools of an MCP server."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from axcrew_tui import __version__
from axcrew_tui.cli.options import ModelOptions
from axcrew_tui.cli.progress import ProgressPrinter
from axcrew_tui.cli.running import running
from axcrew_tui.cli.served_call import ServedCall, approval_of_client, ask_client, can_elicit
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.tool import ToolSpec, tool_name
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.inputs import plan_inputs
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.signature import Signature
from axcrew_tui.text.display import as_text
from axcrew_tui.text.on_start import compile_where_asked

Context = ServerRequestContext[Any]


async def serve_crew(crew: str, options: ModelOptions, reading: int, writing: int) -> None:
    """Speak the protocol on these file descriptors until the input ends."""
    bus = events.EventBus()
    bus.subscribe(ProgressPrinter())
    run_options = replace(options.for_engine(), allow_paths=False)
    async with running(crew, run_options, bus, debug=options.debug) as (runner, recorder, _):
        runner.verify(crew)
        await compile_where_asked(runner)
        tools = _CrewTools(crew, runner, recorder)
        server = Server(
            runner.crew.name,
            version=__version__,
            instructions=runner.crew.config.description or None,
            on_list_tools=tools.list_tools,
            on_call_tool=tools.call_tool,
        )
        requests = _Input(os.fdopen(reading, encoding="utf-8", errors="replace"))
        try:
            with os.fdopen(writing, "w", encoding="utf-8", newline="\n") as replies:
                async with stdio_server(requests, anyio.wrap_file(replies)) as (incoming, outgoing):
                    await server.run(incoming, outgoing, server.create_initialization_options())
        except* BrokenPipeError:
            pass  # the client has gone, which is as good as a goodbye
        finally:
            await tools.close()


class _Input(anyio.AsyncFile[str]):
    async def readline(self, size: int = -1) -> str:
        """Unlike anyio's, this wait ends on Ctrl+C."""
        return await in_thread(self.wrapped.readline)


@dataclass(frozen=True, slots=True)
class _Offer:
    spec: ToolSpec
    output_schema: dict[str, Any] | None
    agent: str = ""  # empty: the stages
    message_field: str = ""  # the argument that the stages get as the message


def _offers(runner: Runner) -> Iterator[_Offer]:
    for agent in runner.agents.values():
        yield _Offer(agent.as_tool.spec, _output_schema(agent), agent.name)
    if runner.crew.config.stages:
        wiring = runner.wiring(runner.new_conversation())
        plan = plan_inputs(wiring, [], has_message=True)
        message, titles = plan.message_fields[:1], (wiring.stages[key].title for key in wiring.shapes)
        inputs = Signature("", "", (*message, *plan.open_fields), ()).input_schema()
        description = runner.crew.config.description or f"Runs {', then '.join(titles)}."
        spec = ToolSpec(tool_name(runner.crew.name), description, inputs)
        last = wiring.top[-1][1]  # only an agent that is sure to answer has outputs that can be promised
        is_sure = last.agent and not (last.when or last.for_each)
        schema = _output_schema(runner.agents[last.agent]) if is_sure else None
        yield _Offer(spec, schema, message_field=message[0].name if message else "")


def _output_schema(agent: Agent) -> dict[str, Any] | None:
    if agent.config.handoffs:  # another agent may answer, with outputs of its own
        return None
    visible = tuple(field for field in agent.signature.outputs if not field.internal)
    return replace(agent.signature, outputs=visible).output_schema()


class _CrewTools:
    def __init__(self, crew: str, runner: Runner, recorder: Recorder) -> None:
        self._crew, self._runner, self._recorder = crew, runner, recorder
        self._asking: dict[str, ServedCall] = {}  # by the state that the client will send with its answer
        runner.asker.has_queue_per_task = True  # a question that a client drops holds up no other call
        self._offers: dict[str, _Offer] = {}
        for offer in _offers(runner):
            name, number = offer.spec.name, 1
            while name in self._offers:
                number += 1
                name = tool_name(f"{offer.spec.name}_{number}")
            self._offers[name] = offer

    async def list_tools(self, _: Context, __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=offer.spec.description,
                input_schema=offer.spec.parameters,
                output_schema=offer.output_schema,
            )
            for name, offer in self._offers.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def close(self) -> None:
        await asyncio.gather(*(call.stop() for call in self._asking.values()))

    async def call_tool(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            call = self._call_for(context, request)
            try:
                end = await call.follow(context.session, request.input_responses)
            except BaseException:
                with anyio.CancelScope(shield=True):
                    await call.stop()
                raise
        except CrewError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        if isinstance(end, types.InputRequiredResult):
            self._asking[end.request_state or ""] = call
            return end
        if end.error:
            return types.CallToolResult(content=[types.TextContent(text=str(end.error))], is_error=True)
        text = as_text(next(iter(end.outputs.values())) if len(end.outputs) == 1 else end.outputs)
        texts = [text, *(f"Warning: {warning}" for warning in call.warnings)]
        return types.CallToolResult(
            content=[types.TextContent(text=each) for each in texts], structured_content=end.outputs
        )

    def _call_for(self, context: Context, request: types.CallToolRequestParams) -> ServedCall:
        if request.request_state in self._asking:
            return self._asking.pop(request.request_state)
        if request.request_state:  # starting over would repeat what the task had done
            raise CrewError(
                "input", "That question is no longer open.", "`axcrew-tui history` lists its task."
            )
        if can_elicit(context.session):
            asker = self._runner.asker
            asker.ask_user = partial(ask_client, self._crew)
            asker.ask_approval = approval_of_client if asker.ask_approval else None
        return self._start(request.name, request.arguments or {})

    def _start(self, name: str, arguments: dict[str, Any]) -> ServedCall:
        if not (offer := self._offers.get(name)):
            raise CrewError("input", f"There is no tool '{name}'.", suggest(name, self._offers))
        inputs = {key: value for key, value in arguments.items() if value is not None}
        if faults := offer.spec.faults_in(inputs):
            raise CrewError("input", f"Bad arguments. {faults}")
        message = inputs.pop(offer.message_field, "") if offer.message_field else ""
        conversation = self._runner.new_conversation(offer.agent)
        self._recorder.watch(conversation)
        return ServedCall(
            lambda listener: self._runner.run(conversation, message, inputs, listeners=[listener])
        )

"""Going on from a try: a fork at its step, with that very reply."""

from copy import copy
from dataclasses import replace

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.hooks import Decision, GoOnWith, Pending, UseResult
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.debug.fork import Fork
from axcrew_tui.engine.debug.tries import Tries, Variant
from axcrew_tui.engine.debug.tries_replies import Try
from axcrew_tui.engine.run.runner import Runner


def fork_from(runner: Runner, tries: Tries, variant: Variant, chosen: Try) -> Fork:
    """The variant's definition and model hold for the agent's later calls, in that task alone."""
    if chosen.reply is None:
        raise CrewError("input", "This try has no reply to go on from.")
    at, tried, agent = tries.step.id, variant.request, runner.agents.get(tries.agent)
    definition = tries.restorer(runner).put_back(variant.prompt.definition)
    has_own_definition = tries.has_definition and agent and definition != agent.definition
    old_message = tries.restorer(runner).put_back(tries.recorded.message)
    is_own_model = agent and variant.endpoint in agent.endpoints  # as the crew file is now
    place = len(tried.messages) - 1

    def later(pending: Pending) -> ModelRequest:
        request: ModelRequest = pending.request
        if has_own_definition and "definition" in request.instructions:
            part = {"definition": tried.instructions["definition"]}
            request = replace(request, instructions=request.instructions | part)
        messages = request.messages
        if (
            pending.step.parent == at.parent
            and place < len(messages)
            and messages[place].content == old_message
        ):
            edited = replace(messages[place], content=tried.messages[-1].content)
            request = replace(request, messages=(*messages[:place], edited, *messages[place + 1 :]))
        if not is_own_model:
            request = runner.models.describe(
                variant.endpoint, replace(request, model=variant.endpoint.label), tries.agent
            )
        return request

    async def hook(pending: Pending) -> Decision:
        if (pending.kind, pending.moment, pending.agent) != ("model", "before", tries.agent):
            return None
        if pending.step == at:
            return UseResult(chosen.reply, "tried", request=None if tried == pending.request else tried)
        request = later(pending)
        return None if request == pending.request else GoOnWith(request)

    hooked = copy(runner)  # the hook comes first, so that a pause shows what will be sent
    hooked.options = replace(runner.options, hooks=(hook, *runner.options.hooks))
    return Fork(hooked, tries.recording, at)

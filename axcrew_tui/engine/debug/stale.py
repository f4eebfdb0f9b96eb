"""Reused steps whose prompt, model or code has changed since they ran."""

from dataclasses import replace

from axcrew_tui.engine.core.events import Listener, Warned
from axcrew_tui.engine.core.hooks import Decision, Pending, UseResult
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.shown_examples import LEFT_OUT, examples_in, without_examples
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.code_versions import TYPED, CodeVersions
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.run.crew_code import code_key


class StaleSteps:
    """A check that pairs a reused reply with the request that led to it, and tells of any change."""

    def __init__(self, recording: Recording, fingerprints: dict[str, str], tell: Listener) -> None:
        self._recording, self._tell = recording, tell
        self._fingerprints, self._versions = fingerprints, CodeVersions(recording)
        self._differs: dict[str, bool] = {}  # by agent step: loading each of its requests would be slow
        self._told: set[str] = set()

    def correct(self, pending: Pending, step: StepNode, served: Decision) -> Decision:
        if pending.kind == "tool":
            self._check_code(pending, step)
        if pending.kind != "model" or not isinstance(served, UseResult) or step.started.is_edited:
            return served
        caller = pending.step.parent
        if self._differs.get(caller) is False:
            return served
        then: ModelRequest = self._recording.request_of(step)
        now: ModelRequest = pending.request
        gone = [key for _, key, text in examples_in(then) if text == LEFT_OUT]
        gone += [key for key, text in then.comments.items() if text == LEFT_OUT]
        old, new = then.instructions, without_examples(now, gone).instructions
        changes = [name for name in old | new if old.get(name, "") != new.get(name, "")]
        if then.signature != now.signature:
            changes.append("signature")
        if [tool.name for tool in then.tools] != [tool.name for tool in now.tools]:
            changes.append("tools")
        self._differs[caller] = bool(changes) or then != now
        if changes and pending.agent not in self._told:
            self._told.add(pending.agent)
            message = (
                f"Step {step.id} is reused, but is out of date: the prompt of {pending.agent} has changed "
                f"since ({', '.join(dict.fromkeys(changes))}). Fork at {step.id} to run it with the new one."
            )
            self._tell(Warned(pending.task, pending.step.top, pending.agent, message))
        return replace(served, original=replace(step.started, request=then))

    def _check_code(self, pending: Pending, step: StepNode) -> None:
        key = code_key(pending.agent, pending.tool)
        if key not in self._told and self._versions.of_result(step, key) not in (
            "",
            TYPED,
            self._fingerprints.get(key),
        ):
            self._told.add(key)
            message = f"Step {step.id} is reused, but the {key} has changed since. Fork there to rerun it."
            self._tell(Warned(pending.task, pending.step.top, pending.agent, message))

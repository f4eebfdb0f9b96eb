"""Generated nests of stages give what a plain reading of them gives, fork anywhere, resume and replay."""

import asyncio
import json
import os
import random
from collections import Counter
from zlib import crc32

import pytest

from axcrew_tui.engine.core.events import StepStarted, TaskStarted
from axcrew_tui.engine.debug.fork import Fork
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.signature import parse_signature
from tests.support.provider import Reply, call
from tests.support.recorded import difference_from

SEEDS = range(int(os.environ.get("STAGE_SEEDS", "6")))
MOST_FORKS = int(os.environ.get("STAGE_FORKS", "8"))


def digest(*values):
    return crc32(json.dumps(values, sort_keys=True).encode()) % 100


class Generator:
    """A crew in which each stage's output depends on all its inputs."""

    def __init__(self, seed, direct):
        self.rng, self.serial = random.Random(seed), 0
        self.agents, self.functions, self.calls = {}, {}, Counter()

        async def note(text: str, state):
            state["notes"] += 1
            return "noted"

        self.functions["note"] = note
        stages = [self.agent([], []), *self.sequence(["v1"], 3, self.rng.randint(1, 3))[0]]
        self.config = {"defaults": direct, "crew": list(self.agents.values()), "stages": stages}
        self.crew = load_crew(self.config | {"state": {"notes": 0}}, self.functions)

    def agent(self, names, earlier):
        self.serial += 1
        name, inputs = f"A{self.serial}", "".join(f", {each}?:json" for each in [*names, *earlier])
        self.agents[name] = {"name": name, "definition": f"{name}.", "signature": f"topic:string{inputs} -> v{self.serial}:number"}  # fmt: skip
        if self.rng.random() < 0.3:
            self.agents[name] |= {"functions": ["note"], "readOnly": ["note"]}
        elif self.rng.random() < 0.2:
            self.agents[name]["handoffs"] = [f"{name}B"]
            self.agents[f"{name}B"] = {"name": f"{name}B", "definition": f"{name}.", "signature": self.agents[name]["signature"]}  # fmt: skip
        return name

    def function(self, names, earlier):
        self.serial += 1
        name, output, is_named = f"f{self.serial}", f"v{self.serial}", self.rng.random() < 0.5
        jitter = random.Random(self.serial)

        async def run(**arguments):
            await asyncio.sleep(jitter.random() / 300)
            self.calls[name] += 1
            return digest(name, arguments) if is_named else {output: digest(name, arguments)}

        properties = {each: {} for each in [*names, *earlier]}
        self.functions[name] = {"func": run, "parameters": {"type": "object", "properties": properties}}
        return {"function": name, **({"output": output} if is_named else {})}

    def sequence(self, visible, depth, count, earlier=()):
        stages, made = [], []
        for _ in range(count):
            stage, names = self.stage([*visible, *made], depth, earlier)
            stages.append(stage)
            made += names
        return stages, made

    def stage(self, visible, depth, earlier):
        rng, keys = self.rng, {}
        if rng.random() < 0.3:
            keys["when"] = self.condition(visible)
        if depth and rng.random() < 0.3:
            item = f"item{depth}"
            listing = rng.choice(["[]", "[v1, 7, v1 + 1]", "[n for n in [1, 2, 3, 4] if (n + v1) % 3]"])
            keys |= {"forEach": listing, "as": item, "concurrency": rng.randint(1, 3)}
            visible, depth = [*visible, item], depth - 1
        form = rng.choice(["agent", "function", *(["parallel", "repeat", "stages"] if depth else [])])
        if form in ("agent", "function"):
            names = list(dict.fromkeys([*rng.choices(visible, k=2), visible[-1]]))
            earlier = [name for name in earlier if name not in names and name != f"v{self.serial + 1}"]
            one = getattr(self, form)(names, earlier)
            return ({"agent": one} | keys if keys else one) if form == "agent" else one | keys, [f"v{self.serial}"]  # fmt: skip
        if form == "parallel":
            pairs = [self.stage(visible, depth - 1, ()) for _ in range(rng.randint(2, 3))]
            stages, made = [stage for stage, _ in pairs], [name for _, names in pairs for name in names]
        else:  # in a loop, the first stage may read what the second gave in the round before
            stages, made = self.sequence(visible, depth - 1, 2, [f"v{self.serial + 2}"] if form == "repeat" else ())  # fmt: skip
        if form == "repeat":
            keys |= {"max": rng.randint(1, 3), "until": self.condition(made)}
            keys |= {"onMax": "continue"} if rng.random() < 0.9 else {}
        return {form: stages} | keys if keys or form != "stages" else stages, made

    def condition(self, names):
        name = self.rng.choice(names)
        return (
            f"len(str({name})) % 2 == {self.rng.randint(0, 1)} or '{self.rng.randint(0, 9)}' in str({name})"
        )

    def respond(self, request):
        name, asked = request.system.split(".")[0], [each["text"] for each in request.messages if each["role"] == "user"]  # fmt: skip
        if request.tools and request.messages[-1]["role"] == "user":
            return call(request.tools[0], **({"text": "x"} if request.tools == ["note"] else {}))
        number = digest(name, asked)  # so the history counts too
        return Reply(json.dumps({f"v{name[1:]}": number}), delay=number / 30_000)


class PastMax(Exception):
    pass


class Reader:
    """The plain reading: one thing at a time. Each method gives all the values made, and the answer."""

    def __init__(self, generated):
        self.agents, self.functions, self.notes = generated.agents, generated.functions, 0

    def in_order(self, stages, values, histories, *, merges=False):
        made, answer = {}, None
        for stage in stages:
            new, last = self.stage(stage, values | made, histories)
            made |= new
            if last is not None:
                answer = (answer or {}) | last if merges else last
        return made, answer

    def stage(self, stage, values, histories):
        stage = {"agent": stage} if isinstance(stage, str) else {"stages": stage} if isinstance(stage, list) else stage  # fmt: skip
        if "when" in stage and not self.value(stage["when"], values):
            return {}, None
        if "forEach" not in stage:
            return self.form(stage, values, histories)
        ends = [self.form(stage, values | {stage["as"]: item}, {}) for item in self.value(stage["forEach"], values)]  # fmt: skip
        names = {*self.declared(stage), *(name for made, _ in ends for name in made)}
        lists = {name: [made.get(name) for made, _ in ends] for name in names}
        answered = {name for _, answer in ends for name in answer or ()} or names
        return lists, {name: lists[name] for name in answered} or None

    def form(self, stage, values, histories):
        if name := stage.get("agent"):
            signature = parse_signature(self.agents[name]["signature"])
            inputs = {each.name: values.get(each.name) for each in signature.inputs}
            asked = histories.setdefault(name, [])
            asked.append(signature.user_content(signature.validate_inputs(inputs, allow_paths=False)))
            self.notes += "functions" in self.agents[name]
            return ({f"v{name[1:]}": digest(name, asked)},) * 2
        if name := stage.get("function"):
            taken = self.functions[name]["parameters"]["properties"]
            return ({f"v{name[1:]}": digest(name, {key: values[key] for key in taken if key in values})},) * 2
        if "stages" in stage:
            return self.in_order(stage["stages"], values, histories)
        made, answer = {}, {}
        for branch in stage.get("parallel", ()):
            new, last = self.stage(branch, values, histories)
            made, answer = made | new, answer | (last or {})
        for _ in range(stage.get("max", 0)):
            new, last = self.in_order(stage["repeat"], values | made, histories, merges=True)
            made, answer = made | new, answer | (last or {})
            if self.value(stage["until"], values | made):
                break
        else:
            if "repeat" in stage and "onMax" not in stage:
                raise PastMax
        return made, answer or None

    def declared(self, stage):
        if isinstance(stage, str | list):
            return [f"v{stage[1:]}"] if isinstance(stage, str) else [name for each in stage for name in self.declared(each)]  # fmt: skip
        inner = stage.get("agent") or stage.get("parallel") or stage.get("repeat") or stage.get("stages")
        return self.declared(inner) if inner else [stage["output"]] if "output" in stage else []

    def value(self, text, values):
        names = {name: None for name in compile(text, "", "eval").co_names if name[0] == "v"}
        return eval(text, names | values)


def ending(recording):
    end = recording.finished
    return (end.error.kind,) if end.error else (end.outputs, recording.state_after())


def results(recording):
    return {step.id: (step.kind, step.finished.result) for step in recording.steps.in_order() if step.kind != "model"}  # fmt: skip


@pytest.mark.parametrize("seed", SEEDS)
async def test_nested_stages_read_plainly_fork_anywhere_resume_and_replay(provider, direct, seed):
    generated, store = Generator(seed, direct), Store()
    provider.respond, rng = generated.respond, generated.rng
    async with Runner(generated.crew) as runner:
        recorder = Recorder(store, runner)

        async def run(work, stop_at=None):
            events = []

            def listen(event):
                events.append(event)
                if type(event) is StepStarted and sum(type(e) is StepStarted for e in events) == stop_at:
                    task.cancel()

            unsubscribe, task = runner.events.subscribe(listen), asyncio.create_task(work)
            await asyncio.wait([task])
            unsubscribe()
            recording = store.recording(next(event.task for event in events if type(event) is TaskStarted))
            assert stop_at or await difference_from(generated.crew, recording) is None
            return recording

        def fork(recording, at):
            forked = Fork(runner, recording, at)
            recorder.watch(forked.conversation)
            return forked.run(store)

        conversation, reader, histories, state = runner.new_conversation(), Reader(generated), {}, {}
        recorder.watch(conversation)
        for message in ("Go", "Go on")[: rng.randint(1, 2)]:
            original = await run(runner.run(conversation, message))
            try:
                made, answer = reader.in_order(generated.config["stages"], {"topic": message}, histories)
            except PastMax:
                assert ending(original) == ("limit",)
                break
            state |= made | {"notes": reader.notes}
            assert ending(original) == (answer, state)

        steps = original.steps.in_order()
        for step in rng.sample(steps, min(len(steps), MOST_FORKS)):
            forked = await run(fork(original, step.id))
            assert ending(forked) == ending(original), step.id
            assert original.status == "failed" or results(forked) == results(original), step.id

        generated.calls.clear()
        await run(fork(original, "1"))
        once = generated.calls.copy()
        generated.calls.clear()
        latest = await run(fork(original, "1"), stop_at=rng.randint(2, len(steps)))
        if latest.status == "cancelled":
            latest = await run(fork(latest, ""))
        assert ending(latest) == ending(original)
        assert original.status == "failed" or generated.calls == once
    store.close()

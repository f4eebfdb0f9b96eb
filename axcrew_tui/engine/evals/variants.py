"""The versions of a crew that run on the same rows: each crew on each model."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Secret, hide_everywhere
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.evals.examples import without_answers
from axcrew_tui.engine.evals.faults import CircuitBreaker
from axcrew_tui.engine.evals.results import VariantInfo
from axcrew_tui.engine.evals.rows import Rows
from axcrew_tui.engine.evals.target import Target
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.runner import Runner

MOST_VARIANTS = 32


class Variant:
    """One crew on one model. Its rows are recorded if it has a `recorder`."""

    playbooks: dict[str, Playbook]

    def __init__(self, runner: Runner, agent: str, name: str = "") -> None:
        crew = runner.crew
        self.runner, self.target = runner, Target(runner, agent)
        self.info = VariantInfo(name or crew.name, str(crew.path or ""), runner.options.model.model)
        self.endpoints = [runner.agents[name].endpoint for name in self.target.agents]
        self.is_local = any(endpoint.provider.is_local for endpoint in self.endpoints)
        self.breaker = CircuitBreaker(runner.options.budget)
        self.recorder: Recorder | None = None

    async def prepare(self, rows: Rows) -> None:
        """Takes the playbooks as they are now, and leaves out the examples that give an answer away."""
        stores = {name: self.runner.agents[name].playbook_store for name in self.target.agents}
        self.playbooks = {name: await store.fetch() for name, store in stores.items()}
        self.runner = await in_thread(lambda: without_answers(self.runner, rows))

    def check_fit(self, rows: Rows) -> None:
        """The rows were read for the first variant. Scoring another on fewer outputs would not be fair."""
        columns = self.target.columns()
        needed = {name for name, field in columns.inputs.items() if not field.optional}
        for names, fault in (
            (rows.given - columns.inputs.keys(), "has no input"),
            (needed - rows.always_given, "gets no value in some rows for its input"),
            (rows.expected - columns.outputs.keys(), "has no output"),
        ):
            if names:
                hint = "Variants must have the inputs and the outputs that the rows name."
                raise CrewError("input", f"{self.info.name} {fault} '{min(names)}'.", hint)


@asynccontextmanager
async def open_variants(
    runner: Runner, agent: str, against: Sequence[CrewDefinition], models: Sequence[str]
) -> AsyncIterator[list[Variant]]:
    """All share the events and the budget of `runner`. Its crew is first, on the first of any `models`."""
    crews = [runner.crew, *against]
    if len(crews) * (len(models) or 1) > MOST_VARIANTS:
        raise CrewError("input", f"That makes more than the limit of {MOST_VARIANTS} variants.")
    choices = [replace(runner.options.model, model=model).checked() for model in models]
    async with AsyncExitStack() as stack:
        runners = [runner, *[await stack.enter_async_context(runner.beside(crew)) for crew in against]]
        each_on_each = [each.on_model(choice) for each in runners for choice in choices] or runners
        # The log, telemetry and the judge know only the secrets of `runner`.
        for secret in {found for each in each_on_each for found in each.secrets()} - set(runner.secrets()):
            hide_everywhere(secret if isinstance(secret, Secret) else Secret(secret))
        yield [
            Variant(each, agent, name) for each, name in zip(each_on_each, _names(crews, models), strict=True)
        ]


def _names(crews: Sequence[CrewDefinition], models: Sequence[str]) -> list[str]:
    """As little as tells them apart."""
    files = [crew.path.name if crew.path else crew.name for crew in crews]
    if len(set(files)) < len({crew.path for crew in crews}):
        files = [f"{crew.path.parent.name}/{crew.path.name}" if crew.path else crew.name for crew in crews]
    if len(models) < 2:
        names = files
    else:
        names = [f"{file} · {model}" if len(files) > 1 else model for file in files for model in models]
    seen = Counter[str]()
    for at, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[at] = f"{name} ({seen[name]})"
    return names

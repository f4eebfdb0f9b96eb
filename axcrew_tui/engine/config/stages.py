"""The forms of a stage in the crew file."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from axcrew_tui.engine.base.stage_expressions import compiled
from axcrew_tui.engine.config.section import Section

MAX_NESTING = 20
MAX_ROUNDS = 1000
MAX_ITEMS = 100_000  # in one task

Form = Literal["agent", "function", "parallel", "repeat", "stages"]
_FORMS: tuple[Form, ...] = ("agent", "function", "parallel", "repeat", "stages")
_IN_PYTHON = "It takes Python's `==`, `and`, `or` and `not`. Inside { }, put quotes round one with a comma."
_GOES_WITH = {
    **dict.fromkeys(("item_name", "concurrency"), "for_each"),
    **dict.fromkeys(("until", "max", "on_max"), "repeat"),
    **dict.fromkeys(("args", "output", "approve", "read_only"), "function"),
}


def spelt_out(stage: Any) -> dict[str, Any]:
    if isinstance(stage, dict):
        return stage
    return {"stages": stage} if isinstance(stage, list) else {"agent": stage}


def _as_text(value: Any) -> Any:
    """YAML reads `true` and `[a, b]` as data."""
    return repr(value) if isinstance(value, bool | list) else value


def _parsed(text: str) -> str:
    try:
        compiled(text)
    except ValueError as error:
        way_out = f" {_IN_PYTHON}" if "not an expression" in str(error) else ""
        raise ValueError(f"{error}{way_out}".removesuffix(".")) from None
    return text.strip()


Expression = Annotated[str, BeforeValidator(_as_text), AfterValidator(_parsed)]
Name = Annotated[str, Field(min_length=1)]


class Stage(Section):
    """One stage. A bare name stands for `{agent: NAME}`, and a bare list for `{stages: […]}`."""

    agent: Name = Field("", description="The agent that runs.")
    function: Name = Field("", description="The function that runs. A dict that it returns is its outputs.")
    parallel: list["Stage"] = Field([], min_length=1, description="Stages that run side by side.")
    repeat: list["Stage"] = Field([], min_length=1, description="Stages that run in order, in rounds.")
    stages: list["Stage"] = Field([], min_length=1, description="Stages that run in order.")
    when: Expression = Field("", description="The stage is skipped unless this holds.")
    for_each: Expression = Field("", description="A list. The stage runs once for each item.")
    item_name: Name = Field("item", alias="as", description="The input that each item fills.")
    concurrency: int = Field(8, ge=1, le=1000, description="How many items run at once.")
    until: Expression = Field("", description="Asked after each round. Once it holds, the loop ends.")
    max: int = Field(10, ge=1, le=MAX_ROUNDS, description="The most rounds.")
    on_max: Literal["fail", "continue"] = Field("fail", description="If `until` has not held by then.")
    args: dict[str, Any] = Field({}, description="Fixed values for the function's parameters.")
    output: Name = Field("", description="The name of the function's whole result.")
    approve: bool = Field(False, description="The function needs approval before each call.")
    read_only: bool = Field(False, description="The function changes nothing outside the state.")

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, data: Any) -> Any:
        for key in ("when", "forEach", "until") if isinstance(data, dict) else ():
            if data.get(key, "") is None:
                raise ValueError(f"`{key}` is empty. Give it an expression, or take it out")
        return data if isinstance(data, Stage) else spelt_out(data)

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        forms = [f"`{form}`" for form in _FORMS if getattr(self, form)]
        if not forms:
            raise ValueError(f"needs one of {', '.join(f'`{form}`' for form in _FORMS)}")
        if len(forms) > 1:
            raise ValueError(f"has {' and '.join(forms)}. Keep one, and put the other in a stage of its own")
        for name, owner in _GOES_WITH.items():
            if name in self.model_fields_set and not getattr(self, owner):
                keys = Stage.model_fields
                raise ValueError(f"`{keys[name].alias}` goes with `{keys[owner].alias}`, which it lacks")
        if self.repeat and not self.until and "max" not in self.model_fields_set:
            raise ValueError("`repeat` needs `until`, or `max` for a fixed number of rounds")
        return self

    @property
    def form(self) -> Form:
        return next(form for form in _FORMS if getattr(self, form))

    @property
    def title(self) -> str:
        """The agent, the function, or the form."""
        return self.agent or self.function or self.form

    def inner(self, key: str) -> list[tuple[str, "Stage"]]:
        """The stages in its list, each with its key. `key` is its own."""
        return keyed(self.parallel or self.repeat or self.stages, f"{key}.{self.form}")


def keyed(stages: Sequence[Stage], key: str = "stages") -> list[tuple[str, Stage]]:
    """Each with its place in the file, such as `stages[3].repeat[0]`."""
    return [(f"{key}[{index}]", stage) for index, stage in enumerate(stages)]


def around(key: str) -> list[str]:
    """The stage's own key, and those of the stages that hold it."""
    return [key[: at + 1] for at, character in enumerate(key) if character == "]"]


def all_stages(stages: Sequence[tuple[str, Stage]]) -> Iterator[tuple[str, Stage]]:
    """At any depth, from top to bottom."""
    for key, stage in stages:
        yield key, stage
        yield from all_stages(stage.inner(key))

"""Who is measured: what to install, and the form in which each expects a model to answer."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.engine.jobs import Job

# The text before and after the streamed answer, which is alone or among typed fields.
Frame = Callable[[bool], tuple[str, str]]
TITLE, SCORE = "Report", 7


def _json(typed: bool) -> tuple[str, str]:
    before, after = json.dumps({"title": TITLE, "answer": "|", "score": SCORE}).split("|")
    return (before, after) if typed else ("", "")


def _tags(typed: bool) -> tuple[str, str]:
    before, after = (f"<title>\n{TITLE}\n</title>\n\n", f"\n\n<score>\n{SCORE}\n</score>")
    return before * typed + "<answer>\n", "\n</answer>" + after * typed


def _labels(typed: bool) -> tuple[str, str]:
    return f"Report Title: {TITLE}\n" * typed + "Final Answer: ", f"\nReport Score: {SCORE}" * typed


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    file: str | Path
    package: str
    versions: str = ""
    frame: Frame = _json
    checkout: Path | None = None  # of this project, to build a wheel from
    companions: tuple[str, ...] = ()  # more requirements
    python: str = ""  # a version, where it needs another than ours

    @property
    def path(self) -> Path:
        return Path(__file__).parent / "clients" / self.file

    @property
    def on_node(self) -> bool:
        return self.path.suffix == ".mjs"

    def takes_part(self, job: Job) -> bool:
        return (
            bool(self.checkout) or self.name == job.rival or (job.protocol == "openai" and job.kind != "fan")
        )


OURS = Client(
    "axcrew-tui", "axcrew-tui", "with_axcrew_tui.py", "axcrew-tui", checkout=Path(__file__).parents[2]
)
FLOOR = Client("aiohttp", "Bare aiohttp", "with_aiohttp.py", "aiohttp", ">=3.14,<4")
CLIENTS = {
    client.name: client
    for client in (
        OURS,
        Client("ax-crew", "ax-crew", "with_ax_crew.mjs", "@amitdeshmukh/ax-crew", "@~9.0.2", _labels),
        Client("dspy", "DSPy", "with_dspy.py", "dspy", ">=3.5,<3.6", _tags),
        Client("pydantic-ai", "pydantic-ai", "with_pydantic_ai.py", "pydantic-ai-slim", "[openai]>=2.85,<3"),
        Client("openai-agents", "Agents SDK", "with_openai_agents.py", "openai-agents", ">=0.30,<0.31"),
        Client("crewai", "CrewAI", "with_crewai.py", "crewai", ">=1.15,<1.16"),
        Client("litellm", "Bare litellm", "with_litellm.py", "litellm", ">=1.115,<1.116"),
        FLOOR,
    )
}

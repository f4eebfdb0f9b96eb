"""A job, run through the Python API of axcrew-tui."""

import time

from axcrew_tui import Crew, CrewError
from benchmarks.jobs.domain import load_domain
from benchmarks.jobs.scoring import has_failed


def run_job(crew_options: dict[str, str], job: dict) -> list[dict]:
    domain, turns = load_domain(job["domain"]), []
    with Crew(domain.config | {"entry": job["agent"]}, domain.functions, **crew_options) as crew:
        crew.subscribe(lambda event: _note(event, turns[-1]) if turns else None)
        for checks in job["turns"]:
            turns.append(turn := {"message": checks["message"], "steps": [], "model_calls": 0})
            started = time.monotonic()
            try:
                result = crew.sync(crew.send(checks["message"]))
                turn |= {"answer": result["reply"]} if "reply" in result else {"outputs": dict(result)}
            except CrewError as error:
                turn["error"] = {"kind": error.kind, "message": str(error)}
            turn |= {"effects": domain.take_effects(), "seconds": round(time.monotonic() - started, 2)}
            if has_failed(turn):
                break
    return turns


def _note(event, turn: dict) -> None:
    steps = turn["steps"]
    match type(event).__name__, getattr(event, "kind", ""):
        case "StepStarted", "model":
            turn["model_calls"] += 1
        case "StepFinished", "model" if event.error:
            steps.append({"agent": event.agent, "error": str(event.error)})
        case "StepFinished", "model":
            calls = [[call.name, call.arguments] for call in event.result.tool_calls]
            steps.append({"agent": event.agent, "text": event.result.content, "calls": calls})
        case "StepFinished", "tool" if event.error:
            steps.append({"tool": event.name, "error": str(event.error)})
        case "StepFinished", "tool":
            steps.append({"tool": event.name, "result": event.result})
        case "ReplyRejected", _:
            steps.append({"rejected": event.reason})
        case "HandedOff", _:
            steps.append({"handoff": event.target})

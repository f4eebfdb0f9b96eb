"""A crew with every form of stage, and a model for it whose replies a test can hold back."""

import json

from tests.support.provider import Reply

MODULE = '''
def changed_files(request: str):
    """The files of the change."""
    names = ["src/app.py", "src/store.py", "docs/usage.md", "tests/test_app.py", "setup.cfg"]
    if request.isdigit():
        names = [f"src/module_{number}.py" for number in range(int(request))]
    return {"files": request.split("|") if "|" in request else names}


def write_report(report: str):
    """Saves the report."""
    return {"saved": f"Wrote **review.md**: {report}"}
'''
AGENTS = [
    {"name": "Reviewer", "signature": "file -> findings"},
    {"name": "Security", "signature": "findings:string[] -> risks", "agents": ["Scanner"]},
    {"name": "Style", "signature": "findings:string[] -> nits"},
    {"name": "Lead", "signature": "risks, nits, objection? -> report"},
    {"name": "Critic", "signature": 'report -> verdict:class "pass, revise", objection?'},
    {"name": "Pager", "signature": "report -> page"},
    {"name": "Scanner"},
]
STAGES = [
    {"function": "changed_files"},
    {"agent": "Reviewer", "forEach": "files", "as": "file"},
    {"parallel": ["Security", "Style"]},
    {"repeat": ["Lead", "Critic"], "until": "verdict == 'pass'", "max": 3},
    {"agent": "Pager", "when": "len(files) > 5000"},
    {"function": "write_report"},
]
_OUTPUTS = {
    "Reviewer": {"findings": "The error of open() is swallowed, so a missing file reads as empty."},
    "Security": {"risks": "A path from the user reaches open() unchecked."},
    "Style": {"nits": "Two names are misleading, and one comment is out of date."},
    "Lead": {"report": "One risk and two nits. Check the path before it is opened."},
    "Pager": {"page": "Paged."},
}


def write_crew(write, defaults, **keys):
    agents = [agent | {"definition": f"<{agent['name']}>"} for agent in AGENTS]
    write("steps.py", MODULE)
    crew = {"defaults": defaults, "crew": agents, "stages": STAGES, "modules": ["steps.py"]}
    write("crews/audit.json", crew | keys)
    return "crews/audit.json"


class Model:
    """A request that holds a word of `held` waits until that is gone. `stalled` stop halfway, for good."""

    def __init__(self):
        self.held, self.stalled, self.failing = set(), set(), set()

    def __call__(self, request):
        agent = next(each["name"] for each in AGENTS if f"<{each['name']}>" in request.system)
        asked = f"{agent} {len(request.messages) // 2 + 1} {request.last}"
        if any(word in asked for word in self.failing):
            return Reply("The model is away.", status=400)
        if agent == "Critic":
            is_first = len(request.messages) == 1
            outputs = (
                {"verdict": "revise", "objection": "Name the file."} if is_first else {"verdict": "pass"}
            )
        else:
            outputs = _OUTPUTS[agent]
        text = json.dumps(outputs) if agent == "Critic" else next(iter(outputs.values()))
        if any(word in asked for word in self.stalled):
            return Reply(text[:-14], cut="stall")
        return Reply(text, when=lambda: not any(word in asked for word in self.held))

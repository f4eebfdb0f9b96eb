"""Small crews with stages, and a model that plays all their agents."""

import json


def _agent(name, signature):
    return {"name": name, "definition": f"{name}.", "signature": signature}


REVIEWER = _agent("Reviewer", "file -> finding")
LEAD = _agent("Lead", "topic, critique?:string -> draft")
CRITIC = _agent("Critic", 'draft -> verdict:class "pass, fail", critique')
ROUTED = [
    _agent("Router", 'question -> kind:class "billing, tech, other"'),
    _agent("Billing", "question -> reply"),
    _agent("Tech", "question -> reply"),
]
ROUTES = [
    "Router",
    {"agent": "Billing", "when": "kind == 'billing'"},
    {"agent": "Tech", "when": "kind == 'tech'"},
]


def files(count: str):
    return {"files": [f"f{number}" for number in range(int(count))]}


def each_file(**keys):
    body = {} if keys.keys() & {"function", "stages"} else {"agent": "Reviewer"}
    return [{"function": "files", "readOnly": True}, {**body, "forEach": "files", "as": "file", **keys}]


def speaker(request):
    return request.system.split(".")[0]


def answer(request):
    """The router takes a message's first word, and the critic passes the third draft."""
    if speaker(request) == "Router":
        return json.dumps({"kind": request.last.split(":")[0]})
    if speaker(request) == "Critic":
        count = sum(each["role"] == "user" for each in request.messages)
        return json.dumps({"verdict": "pass" if count == 3 else "fail", "critique": f"remark {count}"})
    return f"{speaker(request)} on {request.last}"

"""Training, against an agent that obeys its playbook and a teacher who knows the rules."""

from tests.support.provider import as_json

ROUTER = {"name": "Router", "signature": "ticket -> queue"}
RULES = {"refund": "Refunds go to billing.", "crash": "Send every crash report to the engineers."}
QUEUES = {"refund": "billing", "crash": "engineers", "hello": "general"}


def tickets(each=5):
    return [{"ticket": f"{word} {n}", "queue": queue} for n in range(each) for word, queue in QUEUES.items()]


def router(request):
    if "You review" in request.system:
        word = next(word for word in RULES if f'"{word} ' in request.last)
        return as_json(diagnosis="It chose the wrong queue.", insight=RULES[word])
    if "You keep" in request.system:
        rule = next(rule for rule in RULES.values() if rule in request.last.rpartition("nsight")[2])
        return as_json(operations=[{"type": "ADD", "content": rule}])
    known = (word for word, rule in RULES.items() if word in request.last and rule in request.system)
    return QUEUES[next(known, "hello")]

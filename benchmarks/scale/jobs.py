"""The jobs. Each builds inputs of a size, and measures the commands and programs that meet them."""

import json
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml

from benchmarks.scale.inputs import Inputs
from benchmarks.scale.rig import HERE, Rig

MB = 10**6


def start(rig: Rig, tasks: int) -> None:
    rig.write_crew()
    rig.program("", "converse", tasks)
    rig.command("`--help`", "--help")
    rig.command("`run`, which every row includes", "run", "crew.json", "Hello")


def agents(rig: Rig, count: int) -> None:
    crew = _crew_of(rig, count)
    rig.write("crew.yaml", yaml.safe_dump(crew))
    rig.write("crew.json", "// with a comment\n" + json.dumps(crew, indent=2))
    rig.command("`check`, YAML", "check", "crew.yaml")
    rig.command("`check`, JSON with comments", "check", "crew.json")
    rig.command("`run`", "run", "crew.json", "Hello")
    for agent in crew["crew"]:
        agent["handoffs"] = [f"{name}x" for name in agent["handoffs"]]
    rig.write("faulty.json", crew)
    rig.command("`check`, a wrong name in each", "check", "faulty.json", exit_code=2)


def crews(rig: Rig, count: int) -> None:
    for number in range(count):
        suffix, dump = ("yaml", yaml.safe_dump) if number % 2 else ("json", json.dumps)
        rig.write(f"crews/crew{number}.{suffix}", dump(_crew_of(rig, 3)))
    rig.command("`check`", "check", "crews")


def state(rig: Rig, megabytes: int) -> None:
    rig.write_crew()
    rig.write("orders.json", rig.inputs.records(megabytes * MB))
    rig.command("`run` that fills it", "run", "crew.json", "call LoadOrders 1")
    rig.command(
        "`run --continue`, 3 small writes", "run", "crew.json", "call AddOrder 3", "--continue", "last"
    )
    rig.command("`show`", "show", "last")
    rig.program("Python, 10 tasks that read it", "read_state", 10)


def keys(rig: Rig, count: int) -> None:
    rig.write_crew()
    rig.program("Python, set one by one between two tasks", "set_keys", count)
    rig.command("`run --continue`", "run", "crew.json", "And now?", "--continue", "last")


def result(rig: Rig, megabytes: int) -> None:
    rig.write_crew(mcpServers=_server_with(rig, 1))
    rig.write("result.txt", rig.inputs.line(megabytes * MB))
    rig.command("`run`, from an MCP server", "run", "crew.json", "call tool_0 1", "--yes")
    rig.write_crew()
    rig.write("result.txt", rig.inputs.line(megabytes * MB))
    rig.command("`run`, from a function", "run", "crew.json", "call ReadFile 1")
    _look_back(rig, "1.3")


def line(rig: Rig, megabytes: int) -> None:
    rig.write_crew()
    text = f"echo {rig.inputs.line(megabytes * MB)}"
    rig.command("`run`, as message and answer", "run", "crew.json", "-", text=text)
    rig.command("`show`", "show", "last")


def tools(rig: Rig, count: int) -> None:
    rig.write_crew(mcpServers=_server_with(rig, count))
    rig.write("result.txt", rig.inputs.text(50))
    rig.command("`run`, 20 calls", "run", "crew.json", "call tool_0 20", "--yes")
    _look_back(rig, "1.41")


def turns(rig: Rig, count: int) -> None:
    rig.write_crew()
    rig.program("Python, every turn, each with all before it", "converse", count)
    rig.command("`run --continue`", "run", "crew.json", "And now?", "--continue", "last")
    _look_back(rig, "1.1")
    rig.program("", "rate_all", count)
    rig.command("`ratings`, with every turn rated", "ratings", "crew.json")
    rig.command("`forget` of one task", "forget", "last")


def messages(rig: Rig, count: int) -> None:
    rig.write_crew()
    rig.program("Python, `agent.run`", "carry_messages", count)
    rig.command("`run --continue`", "run", "crew.json", "And now?", "--continue", "last")


def steps(rig: Rig, calls: int) -> None:
    rig.write_crew()
    rig.command("`run`, each call with all before it", "run", "crew.json", f"call Lookup {calls}")
    rig.command("`show --json`", "show", "last", "--json")
    rig.program("Open it for the app's panes", "open_for_panes", 0)
    _look_back(rig, f"1.{2 * calls + 1}")
    rig.command("`fork` at the first call, which ends it", "fork", "last", "--at", "1.1", "--result", "No.")


def delegations(rig: Rig, calls: int) -> None:
    rig.write_crew(agents=["Worker"])
    rig.command("`run`", "run", "crew.json", f"fan Worker {calls}")
    rig.program("Python", "fan_out", calls)
    _look_back(rig, f"1.{calls + 2}")


def playbook(rig: Rig, count: int) -> None:
    rig.write_crew(ace={"options": {"tokenBudget": 40 * count}})
    bullets = [{"id": f"rule-{number}", "content": rig.inputs.text(15)} for number in range(count)]
    rig.write("playbooks/crew.Helper.json", {"sections": {f"Part {n}": bullets[n::5] for n in range(5)}})
    rig.command("`run`", "run", "crew.json", "Hello")
    rig.command("`feedback`", "feedback", "last", "--down", "-m", rig.inputs.text(10))
    rig.command("`playbook --undo`", "playbook", "crew.json", "Helper", "--undo")
    _write_rows(rig, 100)
    rig.command("`eval` of 100 rows", "eval", "crew.json", "rows.jsonl")


def lessons(rig: Rig, count: int) -> None:
    rig.write_crew()
    rig.program("Python, a task and feedback for each", "teach", count)
    rig.command("`ratings`", "ratings", "crew.json")
    _write_rows(rig, count)
    rig.command("`train`, a row for each", "train", "crew.json", "rows.jsonl", "--yes")


def rows(rig: Rig, count: int) -> None:
    rig.write_crew()
    _write_rows(rig, count)
    rig.command("`eval`", "eval", "crew.json", "rows.jsonl", "--yes")


def history(rig: Rig, tasks: int) -> None:
    rig.write_crew()
    rig.program("", "fill_history", tasks)
    words = Inputs("user").words
    rig.command("`history`", "history")
    rig.command("`history`, a status that none has", "history", "--status", "failed")
    rig.command("`history`, a rare word", "history", words[9000])
    rig.command("`history`, the commonest words and a letter", "history", *words[:3], "e")
    rig.command("`history --json`, all", "history", "--json")
    rig.command("`run`", "run", "crew.json", "Hello")


def serve(rig: Rig, calls: int) -> None:
    rig.write_crew()
    with rig.process("`serve`", "axcrew_tui", "serve", "crew.json") as server:

        def send(method: str, **rest: Any) -> None:
            print(json.dumps({"jsonrpc": "2.0", "method": method, **rest}), file=server.stdin, flush=True)
            if "id" in rest and json.loads(reply := server.stdout.readline())["result"].get("isError"):
                sys.exit(reply)

        client = {"capabilities": {}, "clientInfo": {"name": "scale", "version": "1"}}
        send("initialize", id=-1, params=client | {"protocolVersion": "2025-06-18"})
        send("notifications/initialized")
        for number in range(calls):
            arguments = {"message": rig.inputs.text(15)}
            send("tools/call", id=number, params={"name": "Helper", "arguments": arguments})
        server.communicate()


def _look_back(rig: Rig, last_step: str) -> None:
    rig.command("`show`", "show", "last")
    rig.command("`export`", "export", "last", "task.json")
    rig.command("`replay` of that file", "replay", "task.json")
    rig.command("`feedback`", "feedback", "last", "--down", "-m", rig.inputs.text(10))
    rig.command("`fork` at the last step", "fork", "last", "--at", last_step)


def _crew_of(rig: Rig, count: int) -> dict[str, Any]:
    """Each agent calls up to three later ones, and hands off to any other."""
    inputs = rig.inputs
    names = [f"{inputs.chance.choice(['Sales', 'Legal', 'Support'])}Desk{number}" for number in range(count)]
    crew = [
        {
            "name": name,
            "description": inputs.text(10),
            "definition": inputs.text(60),
            "signature": f'question "{inputs.text(4)}", limit?:number -> answer',
            "functions": ["Calculate", "CurrentDateTime"],
            "agents": names[3 * number + 1 : 3 * number + 4],
            "handoffs": [names[number - inputs.chance.randrange(1, count)]],
        }
        for number, name in enumerate(names)
    ]
    return {"defaults": rig.model, "entry": names[0], "crew": crew}


def _server_with(rig: Rig, count: int) -> dict[str, Any]:
    def schema() -> dict[str, Any]:
        names = ["query", *(f"option{number}" for number in range(rig.inputs.chance.randrange(6)))]
        properties = {name: {"type": "string", "description": rig.inputs.text(8)} for name in names}
        return {"type": "object", "properties": properties, "required": ["query"]}

    rig.write(
        "tools.json",
        [
            {"name": f"tool_{n}", "description": rig.inputs.text(25), "inputSchema": schema()}
            for n in range(count)
        ],
    )
    return {"tools": {"command": sys.executable, "args": ["-IS", str(HERE / "mcp_server.py")]}}


def _write_rows(rig: Rig, count: int) -> None:
    made = ({"message": rig.inputs.text(15), "reply": rig.inputs.text(5)} for _ in range(count))
    rig.write("rows.jsonl", "\n".join(map(json.dumps, made)))


class Job(NamedTuple):
    run: Callable[[Rig, int], None]
    usual: int
    unit: str


JOBS = {
    job.run.__name__: job
    for job in (
        Job(start, 1, "earlier tasks"),
        Job(agents, 200, "agents"),
        Job(crews, 500, "crews in a folder"),
        Job(state, 1, "MB of state"),
        Job(keys, 200, "keys in the state"),
        Job(result, 5, "MB of a tool's result"),
        Job(line, 1, "MB in one line"),
        Job(tools, 500, "MCP tools"),
        Job(turns, 100, "turns"),
        Job(messages, 1000, "turns that a program holds"),
        Job(steps, 100, "tool calls in a task"),
        Job(delegations, 200, "sub-agent calls in one reply"),
        Job(playbook, 200, "bullets"),
        Job(lessons, 30, "lessons"),
        Job(rows, 200, "rows"),
        Job(history, 10_000, "tasks in the history"),
        Job(serve, 100, "calls to a served crew"),
    )
}

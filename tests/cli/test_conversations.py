import json

from tests.support.provider import call


def test_continue_keeps_the_history_the_state_and_the_active_agent(command, provider, direct, write):
    agents = [{"name": "Triage", "handoffs": ["Notes"]}, {"name": "Notes", "functions": ["SetState"]}]
    path = write("crew.json", {"defaults": direct, "crew": agents})
    provider.script(
        call("transferToNotes"), call("SetState", key="city", value="Oslo"), "Noted.", "Oslo.", "Bye."
    )
    first = json.loads(command("run", path, "Note Oslo", "--json").stdout)
    second = json.loads(
        command(
            "run", path, "Where?", "--continue", first["conversationId"][:6], "--state", "n=1", "--json"
        ).stdout
    )
    assert (second["agent"], second["state"], second["conversationId"]) == (
        "Notes",
        {"city": "Oslo", "n": 1},
        first["conversationId"],
    )
    assert [m["text"] for m in provider.requests[3].messages if m["role"] == "user"] == [
        "Note Oslo",
        "Where?",
    ]
    third = json.loads(command("run", path, "Thanks", "--continue", "last", "-a", "Triage", "--json").stdout)
    assert (third["agent"], third["state"]["n"], len(provider.requests[4].messages)) == ("Triage", 1, 9)


def test_an_unknown_conversation_is_bad_usage(command, direct, write):
    done = command(
        "run",
        write("crew.json", {"defaults": direct, "crew": [{"name": "A"}]}),
        "Hi",
        "--continue",
        "nothing",
    )
    assert done.returncode == 2
    assert "no conversation 'nothing'" in done.stderr

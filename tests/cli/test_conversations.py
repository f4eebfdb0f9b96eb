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


def test_a_long_list_changed_in_place_and_words_that_a_variable_also_holds_are_kept(
    command, provider, direct, write
):
    write("own.py", "def Add(state):\n    state['rows'].append('created_at')")
    path = write(
        "crew.json",
        {
            "defaults": direct,
            "modules": ["own.py"],
            "state": {"rows": list(range(25_000))},
            "crew": [{"name": "A", "functions": ["Add"]}],
        },
    )
    provider.script(call("Add"), "Added.", "Hello.")
    command("run", path, "Add", SORT_KEY="created_at")
    state = json.loads(command("run", path, "Hi", "--continue", "last", "--json").stdout)["state"]
    assert state == {"rows": [*range(25_000), "created_at"]}


def test_a_list_that_is_filled_after_it_was_set_is_kept(command, provider, direct, write):
    write("own.py", "def Add(item: str, state):\n    state.setdefault('cart', []).append(item)")
    agent = {"name": "A", "functions": ["Add"]}
    write("crew.json", {"defaults": direct, "modules": ["own.py"], "crew": [agent]})
    provider.script(call("Add", item="tea"), "Added.", call("Add", item="milk"), "Added.")
    command("run", "crew.json", "Tea")
    done = command("run", "crew.json", "Milk", "--continue", "last", "--json")
    assert json.loads(done.stdout)["state"] == {"cart": ["tea", "milk"]}

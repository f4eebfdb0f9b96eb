"""Secrets stay out of the record, and a stand-in never passes for the value."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from axcrew_tui import Crew
from axcrew_tui.api.testing import assert_replays
from axcrew_tui.cli.group import commands
from axcrew_tui.engine.base.secrets import Scrubber, secrets_in
from axcrew_tui.engine.debug.fork import Alteration, Fork
from axcrew_tui.engine.history.exports import read_export, write_export
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner
from tests.engine.history import test_store
from tests.engine.history.test_store import resume, sql
from tests.engine.history.test_store_tasks import saved
from tests.support.provider import call
from tests.support.recorded import difference_from

store, recorded = test_store.store, test_store.recorded
PATH = "reports/q1.csv"
AGENT = {"name": "A", "functions": ["Fetch", "SetState"], "readOnly": ["Fetch"]}


@pytest.fixture
def fetching(recorded):
    """Each call opens the crew anew, with the variables as they are now."""

    def Fetch(path: str) -> dict:
        """Fetches a file."""
        open_session.got.append(path)
        return {"from": path}

    def open_session(**keys):
        return recorded(AGENT, functions={"Fetch": Fetch}, **keys)

    open_session.got = []
    return open_session


def copies_its_first_call(request):
    if request.messages[-1]["role"] == "tool":
        return "Done."
    return call("Fetch", path=json.loads(request.results[0])["from"])


def test_a_fork_and_a_continued_conversation_get_the_value_of_a_variable(
    provider, direct, write, command, home
):
    write(".env", f"S3_KEY={PATH}")
    write("own.py", "def Fetch(path: str, state):\n    state['last'] = path\n    return {'from': path}")
    write("crew.json", {"defaults": direct, "modules": ["own.py"], "crew": [AGENT]})
    provider.script(call("Fetch", path=PATH))
    provider.respond = copies_its_first_call
    first = json.loads(command("run", "crew.json", f"Get {PATH}", "--json").stdout)
    forked = json.loads(command("fork", "last", "--at", "1.2", "--json").stdout)
    assert provider.requests[2].messages == provider.requests[1].messages
    again = json.loads(command("run", "crew.json", "Again", "--continue", "last", "--json").stdout)
    assert first["state"] == forked["state"] == again["state"] == {"last": PATH}
    assert provider.requests[-1].results == [json.dumps({"from": PATH})] * 2
    assert not any(PATH.encode() in path.read_bytes() for path in home.glob("history.*"))

    write(".env", "")
    refused = command("run", "crew.json", "Again", "--continue", "last")
    assert (refused.returncode, len(provider.requests)) == (2, 5)
    assert "The state's last needs the value of S3_KEY" in refused.stderr
    provider.script("Fine.")
    assert command("run", "crew.json", "Hi", "--continue", "last", "--state", "last=x").stdout == "Fine.\n"


@pytest.mark.parametrize(
    ("variable", "value", "used"),
    [
        ("S3_KEY", PATH, PATH),
        ("DB_PASSWORD", 'pa"ss\\wörd9', 'is pa"ss\\wörd9.'),
        ("DB_PASSWORD", "assistant", "assistant"),
        ("DATABASE_URL", "postgres://me:hunter2@db/x", "hunter2"),
        ("S3_KEY", PATH, f"{PATH} " * 4000),
    ],
    ids=["whole", "escaped", "a role", "a part", "in a long text"],
)
async def test_all_comes_back_as_it_was(provider, fetching, store, monkeypatch, variable, value, used):
    monkeypatch.setenv(variable, value)
    provider.script(call("Fetch", path=used), call("SetState", key="k", value={used: [used]}), used)
    session = fetching()
    await session.send(used)
    assert used not in store.recording("last").finished.outputs["reply"]
    assert store.restore(session.runner, "last") == session.conversation
    recording = store.recording("last").with_secrets(session.runner)
    assert (recording.started, recording.finished) == (session.events[0], session.events[-1])
    assert recording.load_request("1.5").messages == tuple(session.conversation.histories[""][:-1])


@pytest.mark.parametrize(("now", "words"), [("", "is not set"), ("reports/q2.csv", "has another value here")])
async def test_what_cannot_be_put_back_reaches_no_function(
    provider, fetching, store, monkeypatch, now, words
):
    monkeypatch.setenv("S3_KEY", PATH)
    provider.script(call("Fetch", path=PATH))
    provider.respond = copies_its_first_call
    await fetching().send()
    monkeypatch.setenv("S3_KEY", now)
    session = fetching()
    recording = store.recording("last").with_secrets(session.runner)
    resume(store, session)
    for end in (await Fork(session.runner, recording, "1.2").run(store), await session.send()):
        assert (
            f"The call to Fetch needs the value of S3_KEY, which was kept out of the record and {words}"
            in str(end.error)
        )
    assert (await Fork(session.runner, recording, "1.3").run(store)).status == "done"
    assert await difference_from(session.runner.crew, recording) is None
    assert fetching.got == [PATH]


async def test_a_pasted_stand_in_is_put_back_and_a_forged_one_is_not(provider, fetching, store, monkeypatch):
    monkeypatch.setenv("S3_KEY", PATH)
    provider.script(call("Fetch", path=PATH))
    provider.respond = copies_its_first_call
    session = fetching()
    await session.send("What is [redacted:S3_KEY#00000000]?")
    recording = store.recording("last")
    pasted = Alteration(arguments=recording.steps.by_id["1.2"].started.request)
    await Fork(session.runner, recording.with_secrets(session.runner), "1.2", pasted).run(store)
    assert fetching.got == [PATH, PATH]
    assert provider.requests[-1].messages[0]["text"] == "What is [redacted:S3_KEY#00000000]?"


@pytest.mark.parametrize("is_old", [False, True])
async def test_the_bare_word_is_refused_only_from_format_1(provider, fetching, store, is_old):
    provider.script(call("Fetch", path="[redacted]"))
    provider.respond = copies_its_first_call
    session = fetching()
    await session.send()
    if is_old:
        sql(store, "INSERT INTO old_conversations SELECT id FROM conversations")
    fork = Fork(session.runner, store.recording("last"), "1.3")
    session.recorder.watch(fork.conversation)
    await fork.run(store)
    for _ in range(2):
        resume(store, session, fork.conversation.id)
        assert ("an earlier release stored" in str((await session.send()).error)) == is_old
    assert len(fetching.got) == (1 if is_old else 3)


async def test_a_released_history_with_the_bare_word_in_its_state_is_refused(store, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "released/format1", tmp_path, dirs_exist_ok=True)
    for table, column in (("conversations", "checkpoint"), ("shared", "data")):
        sql(store, f"UPDATE {table} SET {column} = replace({column}, 'teapot', '[redacted]')")
    async with Runner(load_crew("crews/desk.json")) as runner:
        conversation = store.restore(runner, store.recording("a777").started.conversation)
        end = await runner.run(conversation, "Hi")
    assert "The state's order holds [redacted], which an earlier release stored" in end.error.message


async def test_an_export_gets_a_value_back_only_where_it_was_recorded(
    provider, fetching, store, monkeypatch, tmp_path
):
    monkeypatch.setenv("S3_KEY", PATH)
    provider.script(call("Fetch", path=PATH), "Done.")
    session = fetching()
    await session.send()
    write_export(store.recording("last"), "task.json")
    assert PATH not in (tmp_path / "task.json").read_text()
    recording = read_export(tmp_path / "task.json").with_secrets(session.runner)
    assert recording.steps.by_id["1.2"].started.request == {"path": PATH}
    monkeypatch.setenv("AXCREW_HOME", str(tmp_path / "other"))
    recording = read_export(tmp_path / "task.json").with_secrets(session.runner)
    assert "needs the value of S3_KEY" in str((await Fork(session.runner, recording, "1.2").run()).error)
    assert (await difference_from(session.runner.crew, recording), fetching.got) == (None, [PATH])


SECRETS = {
    "access_token": "opaque-token",
    "api_key": 123456789,
    "login": {"user": "someone-known", "dbPassword": "Marigold"},
    "apiKeys": {"billing": "a1B2c3D4e5F6g7H8i9J0k1L2"},
    "cookies": {"sessionid": "a1B2c3SESSION"},
    "refresh_token": b"bytes-token",
    "database": "postgres://me:url-pass@db/x",
    "sort_key": "created_at",
    "ticket": {"key": "PROJ-12345"},
}


@pytest.mark.parametrize("in_store", [None, True])
async def test_an_export_holds_no_secret_of_the_state_or_of_a_result(
    provider, direct, write, tmp_path, in_store
):
    def Login(state) -> dict:
        """Logs in."""
        print("Authorization: Bearer", state["access_token"])
        return {
            "said": f"Sunflower {dict(state)}".replace("123456789", ""),
            "refreshToken": "only-in-a-result",
        }

    write(".env", "DB_PASSWORD=Sunflower")
    path = write("crew.json", {"defaults": direct, "crew": [{"name": "A", "functions": ["Login"]}]})
    provider.script("It was former-token.", call("Login"), "In with opaque-token.")
    async with Crew(path, functions={"Login": Login}, store=in_store) as crew:
        crew.state["access_token"] = "former-token"
        await crew.send("Hello")
        crew.state.update(SECRETS)
        await crew.send("Log in")
    crew.export_task("last", "task.json")
    text = (tmp_path / "task.json").read_text()
    hidden = ["Sunflower", "-token", "123456789", "Marigold", "a1B2c3", "url-pass", "only-in-a-result"]
    assert [word for word in hidden if word in text] == []
    assert all(word in text for word in ("someone-known", "created_at", "PROJ-12345"))
    assert_replays("task.json", crew)


async def test_a_token_in_the_state_is_there_for_a_fork_and_the_next_task(provider, recorded, store):
    def Call(state) -> str:
        """Calls a service."""
        print("Authorization: Bearer", state["access_token"])
        return state["access_token"]

    provider.respond = lambda request: (
        request.last if request.messages[-1]["role"] == "tool" else call("Call")
    )
    agent = {"name": "A", "functions": ["Call"]}
    session = recorded(agent, functions={"Call": Call}, state={"access_token": "opaque-token"})
    await session.send()
    resume(store, session)
    ends = [await session.send(), await Fork(session.runner, store.recording("last"), "1.2").run(store)]
    assert [end.outputs for end in ends] == [{"reply": "opaque-token"}] * 2


async def test_a_password_that_was_recorded_before_it_was_known_is_not_exported(
    provider, direct, write, store
):
    provider.script("It is Sunflower.")
    async with Runner(
        load_crew(write("app/crew.json", {"defaults": direct, "crew": [{"name": "A"}]}))
    ) as runner:
        Recorder(store, runner).watch(conversation := runner.new_conversation())
        await runner.run(conversation, "Hi")
    assert b"Sunflower" in saved(store)
    write("app/.env", "DB_PASSWORD=Sunflower")
    exported = write("task.json", "")
    assert CliRunner().invoke(commands, ["export", "last", "task.json"]).exit_code == 0
    assert "It is [redacted:DB_PASSWORD#" in read_export(exported).finished.outputs["reply"]


@pytest.mark.parametrize(
    ("name", "value", "is_hidden"),
    [
        ("DB_PASSWORD", "Sunflower", True),
        ("SMTP_PASS", "hunter2", True),
        ("CLIENT_SECRET", "correct_horse", True),
        ("accessToken", "opaquetoken", True),
        ("SORT_KEY", "created_at", False),
        ("POSTGRES_PASSWORD", "postgres", False),
        ("DB_PASSWORD", "password", False),
        ("DB_PASSWORD", "test", False),
        ("OPENAI_API_KEY", "ollama", False),
    ],
)
def test_plain_words_and_short_values(name, value, is_hidden):
    assert (Scrubber(secrets_in({name: value})).text(value) != value) == is_hidden


async def test_a_replay_puts_a_value_back_and_keeps_it_out_of_its_diff(
    provider, recorded, store, monkeypatch
):
    monkeypatch.setenv("S3_KEY", PATH)
    provider.script("Done.")
    session = recorded({"name": "A", "definition": f"The report is {PATH}."})
    await session.send()
    assert await difference_from(session.runner.crew, store.recording("last")) is None
    changed = recorded({"name": "A", "definition": f"The file is {PATH}."})
    assert "+The file is [redacted]." in str(
        await difference_from(changed.runner.crew, store.recording("last"))
    )


async def test_a_fork_with_no_change_asks_what_its_original_asked(provider, fetching, store, monkeypatch):
    monkeypatch.setenv("S3_KEY", PATH)
    provider.script(call("Fetch", path=PATH), "Done.", "Done.")
    session = fetching()
    await session.send(f"Get {PATH}")
    await Fork(session.runner, store.recording("last"), "1.3").run(store)
    assert provider.requests[2].messages == provider.requests[1].messages

import json
from pathlib import Path

import jsonschema
import yaml

from tests.support.provider import call

FILES = {"crews/starter.yaml", "functions/todo.py", ".env.example", ".gitignore", "crew.schema.json"}


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_starter_runs_as_it_is(command, provider):
    done = command("init", "my project")
    assert (done.returncode, done.stderr, files_in("my project")) == (0, "", FILES)
    assert "axcrew-tui run crews/starter.yaml" in done.stdout
    assert "my project" in next(line for line in done.stdout.splitlines() if line.startswith("  cd "))

    Path("my project/.env").write_text(Path("my project/.env.example").read_text() + "TODO_FILE=mine.txt\n")
    provider.script(call("add_todo", item="buy milk"), call("list_todos"), "Added.")
    options = ("--model", "openai/scripted", "--api-url", f"{provider.url}/v1", "--json")
    report = json.loads(command("run", "my project/crews/starter.yaml", "Add milk.", *options).stdout)
    assert (report["outputs"], report["state"]) == ({"reply": "Added."}, {"lastAdded": "buy milk"})
    assert json.loads(provider.requests[-1].results[-1]) == ["buy milk"]
    assert Path("my project/mine.txt").read_text() == "buy milk\n"


def test_the_crew_passes_check_and_the_schema_that_it_points_at(command):
    assert "  cd " not in command("init").stdout
    checked = command("check", ".")
    assert (checked.returncode, checked.stderr) == (0, "")
    text = Path("crews/starter.yaml").read_text()
    schema = Path("crews", text.splitlines()[0].partition("$schema=")[2])
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))


def test_nothing_is_overwritten(command, write):
    mine = [write(f"project/{name}", "mine") for name in (".gitignore", "crews/starter.yaml")]
    done = command("init", "project")
    assert (done.returncode, files_in("project")) == (0, FILES)
    assert [path.read_text() for path in mine] == ["mine\n.env\n", "mine"]
    assert done.stdout.count("kept ") == 2
    assert "added .env to" in done.stdout
    command("init", "project")
    assert mine[0].read_text() == "mine\n.env\n"


def test_a_file_in_the_way_is_named(command, write):
    write("project/crews", "a file")
    done = command("init", "project")
    assert done.returncode == 2
    assert "starter.yaml cannot be written" in done.stderr
    assert command("init", "project/crews").returncode == 2

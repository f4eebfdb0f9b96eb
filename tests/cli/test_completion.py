"""Tab in a shell."""

import pytest


@pytest.fixture
def offered(command):
    def complete(line):
        place = str(line.count(" ") + 1)
        done = command(
            _AXCREW_TUI_COMPLETE="bash_complete", COMP_WORDS=f"axcrew-tui {line}", COMP_CWORD=place
        )
        assert done.stderr == ""
        return [item.removeprefix("plain,") for item in done.stdout.split()]

    return complete


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("re", ["replay", "results"]),
        ("pok", ["pokedex"]),
        ("cr", ["file,cr"]),
        ("run --ap", ["--api-url", "--api-key-name"]),
        ("run pl", ["planner"]),
        ("run crews/", ["file,crews/"]),
        ("run crews/mine.json -a W", ["Writer"]),
        ("playbook planner Ma", ["Manager"]),
        ("playbook missing ", []),
        ("eval planner ro", ["file,ro"]),
        ("show l", ["last"]),
    ],
)
def test_what_tab_offers(offered, write, tmp_path, line, words):
    write("crews/mine.json", {"modules": ["loud.py"], "crew": [{"name": "Writer"}, {"name": "Editor"}]})
    write("loud.py", "open('ran', 'w').close()")
    assert offered(line) == words
    assert not (tmp_path / "ran").exists()


def test_tab_offers_recent_tasks(offered, command, provider, direct, write):
    provider.script("Hi")
    done = command("run", write("crew.json", {"crew": [direct | {"name": "A"}]}), "Hello", "--json")
    last, task = offered("fork ")
    assert (last, f'"taskId": "{task}"' in done.stdout) == ("last", True)

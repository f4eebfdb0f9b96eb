"""A crew's stages in `run`'s progress and in `show`."""

import re
import sys

from axcrew_tui.cli.progress import ProgressPrinter
from axcrew_tui.cli.task_view import print_step, print_tree
from axcrew_tui.engine.history.store import Store
from tests.support.staged_crew import Model, write_crew


def test_progress_and_show_name_each_stage(command, provider, direct, write, capsys, monkeypatch):
    provider.respond = Model()
    done = command("run", write_crew(write, direct), "a.py|b\x1b[2J.py")
    assert (done.returncode, done.stderr) == (0, "")
    recording = Store().recording("last")

    print_tree(recording)
    print_step(recording, recording.steps.by_id["5"])
    shown = capsys.readouterr().out
    for row in (
        r"1 +function +changed_files",
        r"2 +forEach +Reviewer for each .* 2 of 2 done",
        r"2\.1 +item +item 1: a\.py",
        r"4\.2 +round +round 2 of 3",
        r"5 +skipped +Pager .* len\(files\) > 5000 does not hold",
        r"\[Why it was skipped\]\nlen\(files\)",
    ):
        assert re.search(f"^{row}", shown, re.MULTILINE), shown

    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    printer = ProgressPrinter()
    for event in recording.events:
        printer(event)
    told = capsys.readouterr().err
    for words in (
        "a.py · Reviewer is waiting",
        "done · a.py → The error of open()",
        "Reviewer for each: 2 of 2 done",
        "round 2 of 3 · Critic is waiting",
        "Pager was skipped: len(files) > 5000 does not hold",
    ):
        assert words in told
    assert "\x1b[2J" not in shown + told
    assert "Crew" not in told

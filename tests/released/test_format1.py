"""What release 0.1.0 stored opens whole. It wrote `format1`, and printed `printed.json` from that."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from axcrew_tui.engine.base.settings import Settings

STORED = Path(__file__).with_name("format1")
PRINTED = json.loads((STORED / "printed.json").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def project(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def as_far_as(then, now):
    """`now`, less the keys that have been added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


@pytest.mark.parametrize("line", PRINTED)
def test_a_command_prints_all_that_it_printed_then(command, line):
    done = command(*line.split(), TZ="UTC")
    assert (done.returncode, done.stderr) == (0, "")
    printed = json.loads(done.stdout) if "--json" in line else done.stdout
    assert as_far_as(PRINTED[line], printed) == PRINTED[line]


def test_an_export_with_a_failed_tool_a_repair_and_a_figure_of_its_own_still_replays(command):
    done = command("replay", "task.json")
    assert done.returncode == 0, done.stdout
    assert "same" not in done.stdout and "no fingerprint of the code; --run-tools" in done.stdout


def test_the_settings_are_whole(home):
    stored = json.loads((home / "settings.json").read_text(encoding="utf-8"))
    assert as_far_as(stored, asdict(Settings.load()) | {"version": 1}) == stored

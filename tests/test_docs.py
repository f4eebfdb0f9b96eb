"""The examples in the docs run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from axcrew_tui.engine.settings import Settings
from axcrew_tui.ui.commands import COMMANDS
from tests.support.provider import call

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FILES = re.compile(r"```(?:yaml|python)\n# (\S+\.(?:yaml|py))\n(.*?)```", re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if FILES.search(text_of(page))], ids=lambda page: page.name
)
def test_a_pages_crew_files_pass_check(page, write, command):
    for name, content in FILES.findall(text_of(page)):
        write(name, content)
    done = command("check", "crews")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "program",
    re.findall(r"```python\n(.*?)```", text_of(ROOT / "docs/python.md"), re.DOTALL),
    ids=lambda text: str(len(text)),
)
def test_a_python_example_runs(program, provider, classroom):
    classroom.agent = lambda request: (
        call("transferToWeather") if "transferToWeather" in request.tools else "Scripted."
    )
    Settings.update(model="openai/scripted", api_url=provider.url)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Scripted." in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_slash_command_is_documented():
    assert [c.slash for c in COMMANDS if f"`/{c.slash}" not in text_of(ROOT / "docs/app.md")] == []

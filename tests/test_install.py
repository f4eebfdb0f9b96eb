"""The package as users install it, in a clean environment and away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.provider import call

ROOT = Path(__file__).parent.parent
UV = os.environ.get("UV", "uv")  # `uv run` says where it is
pytestmark = pytest.mark.install


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Of the files as they are now, committed or not."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        run("git", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_a_bundled_crew(source, provider, tmp_path):
    run(UV, "venv", "--python", sys.executable, "env")
    run(UV, "pip", "install", "--python", "env", source(tmp_path / "source"))
    shutil.rmtree(tmp_path / "source", ignore_errors=True)
    program = next(tmp_path.glob("env/*/axcrew-tui*"))
    days = call("DaysBetweenDates", startDate="2027-03-04", endDate="2027-12-25")
    provider.respond = lambda request: (
        request.last if request.results else days if request.tools else "Count."
    )

    answer = run(program, "run", "planner", "How long?", "--model", "scripted", "--api-url", provider.url)
    assert answer == "296\n"
    assert "DaysBetweenDates" in run(program, "show", "last")
    run(program, "export", "last", "task.html")
    run(program, "check", "connected", "support")
    run(program, "init", "new")
    run(program, "check", "new/crews")


@pytest.mark.parametrize("platform", ["linux", "macos", "windows"])
@pytest.mark.parametrize("python", ["3.11", "3.15"])
def test_an_install_needs_no_compiler(python, platform):
    options = ("--python-version", python, "--python-platform", platform, "--only-binary", ":all:")
    assert "textual==" in run(UV, "pip", "compile", ROOT / "pyproject.toml", *options)

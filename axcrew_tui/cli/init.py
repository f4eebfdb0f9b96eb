"""`init`: a starter project that runs as it is."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import click

from axcrew_tui.cli.terminal import warn
from axcrew_tui.engine.errors import CrewError

_CREW = "crews/starter.yaml"
_TEMPLATES = {  # without their dots, so that neither git nor a build acts on them here
    _CREW: "starter.yaml",
    "functions/todo.py": "todo.py",
    ".env.example": "env.example",
    ".gitignore": "gitignore",
}


@click.command(short_help="Write a starter project.")
@click.argument("folder", default=".", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a starter crew, its functions, .env.example, .gitignore and the editors' schema into DIR.

    DIR is the current folder by default. A file that exists is left as it is.
    """
    from axcrew_tui.display import printable
    from axcrew_tui.engine.config.schema import json_schema

    starter = Path(__file__).with_name("starter")
    contents = {name: (starter / template).read_bytes() for name, template in _TEMPLATES.items()}
    contents["crew.schema.json"] = (json.dumps(json_schema(), indent=2) + "\n").encode()
    for name, content in contents.items():
        is_new = _create(folder / name, content)
        click.echo(printable(f"{'wrote' if is_new else 'kept '} {folder / name}"))
    if not _lists_env(folder / ".gitignore"):
        warn(f"Add .env to {folder / '.gitignore'}, so that your keys are never committed.")
    click.echo(printable(_next_steps(folder)))


def _create(path: Path, content: bytes) -> bool:
    """False where the file exists."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        if path.exists() or path.is_symlink():
            return False
        raise CrewError("input", f"{path} cannot be written: {error.strerror}.") from error
    return True


def _lists_env(gitignore: Path) -> bool:
    try:
        return not {b".env", b"/.env", b".env*", b"*.env"}.isdisjoint(gitignore.read_bytes().split())
    except OSError:
        return False


def _next_steps(folder: Path) -> str:
    quoted = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    commands = [] if folder.resolve() == Path.cwd() else [quoted(["cd", str(folder)])]
    commands += [f"axcrew-tui {_CREW}", f'axcrew-tui run {_CREW} "Add buy milk to my list."']
    lines = "".join(f"  {command}\n" for command in commands)
    return (
        f"\nNext, open the crew in the app, or run one task:\n{lines}\n"
        "To use a provider, copy .env.example to .env and fill in its key."
    )

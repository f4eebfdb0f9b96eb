"""The changes of the git repository in the current folder, and a report on them."""

import os
import re
import subprocess
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TypedDict

PART = 6_000  # characters of a diff that one reviewer gets
MOST_PARTS = 100
# No helper program of the repository runs, and a file's name is never a pattern.
GIT = ("git", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--find-renames")


class Changes(TypedDict):
    scope: str
    names: list[str]  # one for each of the diffs
    diffs: list[str]
    left_out: list[str]


def _git(*arguments: str, folder: str = ".") -> bytes:
    done = subprocess.run([*GIT, *arguments], cwd=folder, input=b"", capture_output=True, check=False)
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").strip())
    return done.stdout


def _resolve(revision: str) -> str:
    """Its hash, or nothing."""
    try:
        return _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
    except ValueError:
        return ""


def _compared(request: str) -> tuple[str, list[str]]:
    """What the request asks to have reviewed, in words and as git's revisions."""
    empty, head = _git("hash-object", "-t", "tree", "--stdin").decode().strip(), _resolve("HEAD")
    if head and re.search(r"\b(last|latest) commit\b", request) and "since" not in request:
        return "the last commit", [_resolve("HEAD~1") or empty, head]
    named = re.search(r"\b(?:since|against) (?!the (?:last|latest) commit)(\S+?)[.,?!]?(?:\s|$)", request)
    base = named[1] if named else request.strip()
    if commit := _resolve(base):
        return f"the changes since {base}", [_git("merge-base", commit, "HEAD").decode().strip()]
    if named:
        raise ValueError(f"git knows no branch or commit '{base}'.")
    return "the uncommitted changes", [head or empty]


def _code(path: str) -> str:
    """A file's name as Markdown, on one line."""
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in path)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def changed_files(request: str = "") -> Changes:
    """Read the diff of each changed file. The request may say "the last commit", or "since" a revision."""
    try:
        top = os.fsdecode(_git("rev-parse", "--show-toplevel").removesuffix(b"\n"))
    except (ValueError, FileNotFoundError) as error:
        raise ValueError(f"Start this crew in a git repository, with git installed. {error}") from None
    scope, revisions = _compared(request)
    changes: Changes = {"scope": scope, "names": [], "diffs": [], "left_out": []}
    entries = iter(os.fsdecode(_git(*DIFF, "--numstat", "-z", *revisions, "--", folder=top)).split("\0")[:-1])
    for entry in entries:
        added, _, path = entry.split("\t", 2)
        paths = [path] if path else [next(entries), next(entries)]  # renamed
        name = _code(paths[-1])
        if added == "-":
            changes["left_out"].append(f"{name} is binary.")
            continue
        diff = _git(*DIFF, *revisions, "--", *paths, folder=top).decode(errors="replace")
        parts = list(_parts(diff[diff.find("\n@@") + 1 :]))
        for number, part in enumerate(parts, 1):
            label = name if len(parts) == 1 else f"{name}, part {number}"
            changes["names"].append(label)
            changes["diffs"].append(f"{label}\n{part}")
        if len(changes["diffs"]) > MOST_PARTS:
            raise ValueError(
                f"That is more than {MOST_PARTS} files or parts of files. Review less at a time."
            )
    if len(revisions) == 1:  # these may hold secrets, so only `git add` shows one to a model
        untracked = _git("ls-files", "--others", "--exclude-standard", "--directory", "-z", folder=top)
        changes["left_out"] += [
            f"{_code(each)} is untracked." for each in os.fsdecode(untracked).split("\0")[:-1]
        ]
    return changes


def _parts(diff: str) -> Iterator[str]:
    while diff:
        end = len(diff) if len(diff) <= PART else diff.rfind("\n", 0, PART) + 1 or PART
        yield diff[:end]
        diff = diff[end:]


def nothing_to_review(scope: str, left_out: list[str]) -> dict[str, str]:
    """Say that no text has changed."""
    return {"report": " ".join([f"There is nothing to review in {scope}.", *left_out])}


def list_findings(names: list[str], finding: list[str]) -> dict[str, str]:
    """A line for each file, so that no model can leave one out."""
    lines = (f"- {name}: {' '.join(text.split())}" for name, text in zip(names, finding, strict=True))
    return {"findings": "\n".join(lines)}


def draft_report(
    scope: str, summary: str, findings: str, left_out: list[str], verdict: str, critique: str
) -> dict[str, str]:
    """The report as Markdown, and the question whether to write it."""
    parts = [f"# Review of {scope}", summary]
    if verdict != "pass":
        parts.append(f"The critic did not pass this summary: {critique}")
    parts += ["## Files", findings]
    if left_out:
        parts += ["## Not reviewed", "\n".join(f"- {each}" for each in left_out)]
    question = f"Write the report to {_free_path()}?\n{summary}"
    return {"report": "\n\n".join(parts) + "\n", "question": question}


def show_report(report: str) -> dict[str, str]:
    """Give the report as the answer."""
    return {"report": report}


def write_report(report: str) -> dict[str, str]:
    """Write the report to a new file in the current folder."""
    path = _free_path()
    with path.open("x", encoding="utf-8", errors="replace") as file:
        file.write(report)
    return {"report": f"{report}\nIt is saved as {path}."}


def _free_path() -> Path:
    names = (f"review-{number}.md" if number > 1 else "review.md" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))

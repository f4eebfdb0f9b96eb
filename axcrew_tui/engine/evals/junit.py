"""A run as JUnit XML: a suite for each variant, and a test case for each row."""

import os
import re
import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import IO, Self
from xml.etree.ElementTree import Element, SubElement, tostring

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.base.secrets import to_text
from axcrew_tui.engine.evals.results import Detail, Result, RunInfo

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST_TEXT = 100_000  # some readers refuse a larger node
_LONGEST_MESSAGE = 1000
_Repeats = list[tuple[Result, Detail]]


class JUnitFile:
    """It is written when its block ends, however that is. Until then the cases wait in temporary files."""

    def __init__(self, file: str | os.PathLike[str], *inputs: object) -> None:
        """`inputs` are what the run reads, of which it must replace no file."""
        self._path = user_path(file)
        self.run: RunInfo | None = None  # set before the first result
        paths = (user_path(each) for each in inputs if isinstance(each, str | os.PathLike))
        if self._path.resolve() in map(Path.resolve, paths):
            raise CrewError("input", f"The JUnit report would replace {self._path}.", "Name another file.")
        self._repeats: defaultdict[tuple[int, int], _Repeats] = defaultdict(list)
        self._cases: defaultdict[int, IO[str]] = defaultdict(
            partial(tempfile.TemporaryFile, "w+", encoding="utf-8")
        )
        self._counts: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def __enter__(self) -> Self:
        """A file that cannot be written is found before any row is paid for."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("w", encoding="utf-8")
        except OSError as error:
            raise CrewError("input", f"{self._path} cannot be written: {error.strerror}.") from error
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._file as file:
            file.write('<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="axcrew-tui eval">\n')
            for index, cases in sorted(self._cases.items()):
                assert self.run
                with cases:
                    cases.seek(0)
                    file.write(_suite_tag(self.run.variants[index].name, self._counts[index]))
                    file.writelines(cases)
                    file.write("</testsuite>\n")
            if error:  # or the rows so far would look like a whole run that passed
                case = Element("testcase", classname="eval", name="The run")
                SubElement(case, "error", message=_clean(str(error) or "It was stopped.", _LONGEST_MESSAGE))
                file.write(_suite_tag("eval", Counter(tests=1, error=1)))
                file.write(tostring(case, "unicode") + "</testsuite>\n")
            file.write("</testsuites>\n")

    def add(self, result: Result, detail: Detail) -> None:
        """A row fails if any of its repeats does."""
        assert self.run
        place = result.variant, result.row
        self._repeats[place].append((result, detail))
        if len(self._repeats[place]) == self.run.repeats:
            case = _case(self.run, self._repeats.pop(place))
            self._counts[result.variant].update(["tests", *(child.tag for child in case)])
            self._cases[result.variant].write(tostring(case, "unicode") + "\n")


def _suite_tag(name: str, counts: Counter[str]) -> str:
    figures = {
        "tests": counts["tests"],
        "failures": counts["failure"],
        "errors": counts["error"],
        "skipped": 0,
    }
    suite = Element("testsuite", {"name": _clean(name)} | {key: str(count) for key, count in figures.items()})
    return tostring(suite, "unicode").removesuffix(" />") + ">\n"


def _case(run: RunInfo, repeats: _Repeats) -> Element:
    first, seconds = repeats[0][0], sum(result.seconds for result, _ in repeats)
    name, variant = f"{run.unit} {first.line}: {first.title}", run.variants[first.variant].name
    case = Element("testcase", classname=_clean(variant), name=_clean(name), time=f"{seconds:.3f}")
    if missed := [pair for pair in repeats if pair[0].score != 1]:
        result, detail = min(missed, key=lambda pair: (bool(pair[0].error), pair[0].score or 0))
        message = result.error or " ".join(f"{check.name}: {check.reason}" for check in result.failed)
        if len(repeats) > 1:
            message = f"{len(missed)} of {len(repeats)} repeats failed. {message}"
        facts = {
            "Inputs": detail.inputs,
            "Expected": detail.expected,
            "Rubric": detail.rubric,
            "Got": detail.outputs,
        }
        lines = [
            message,
            f"Task: {result.task}",
            *(f"{label}: {to_text(value)}" for label, value in facts.items() if value),
        ]
        fault = SubElement(
            case, "error" if result.error else "failure", message=_clean(message, _LONGEST_MESSAGE)
        )
        fault.text = _clean("\n".join(lines))
    return case


def _clean(text: str, longest: int = _LONGEST_TEXT) -> str:
    return _NOT_IN_XML.sub("\ufffd", text[:longest])

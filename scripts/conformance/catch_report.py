"""Reads the XML report of Catch2 2.13 or 3, which a crash may have cut short."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator
from xml.etree.ElementTree import Element, ParseError, iterparse

from .requirements import ids_in
from .results import Outcome, Result

_FAULTS = ("Expression", "Exception", "Failure", "FatalErrorCondition")


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def _messages(parent: Element) -> Iterator[str]:
    for child in parent:
        where = f"{child.get('filename')}:{child.get('line')}"
        if child.tag == "Section":
            inner = list(_messages(child))
            yield from [f"in '{child.get('name')}':", *inner] if inner else []
        elif child.tag == "Info":
            yield _text(child)
        elif child.tag == "Expression":
            yield f"{where}: {child.get('type')}({_text(child.find('Original'))})"
            yield f"  which was {_text(child.find('Expanded'))}"
            yield from _messages(child)
        elif child.tag in _FAULTS:
            yield f"{where}: {_text(child)}"


def _verdict(case: Element) -> tuple[Outcome, str]:
    overall = case.find("OverallResult")
    if overall is None:
        return Outcome.FAILED, "the program ended during this test"
    if overall.get("skips", "0") != "0":
        return Outcome.FAILED, "it was skipped, and a skip is not a pass"
    if overall.get("success") == "true":
        return Outcome.PASSED, ""
    if any(element.tag in _FAULTS for element in case.iter()):
        return Outcome.FAILED, "\n".join(_messages(case))
    # This is how `--warn NoAssertions` shows in a report.
    return Outcome.FAILED, "it, or one of its innermost sections, made no assertion"


def read_catch_report(suite: str, path: Path) -> list[Result]:
    """One result for each test that began. The caller judges the program's exit status."""
    cases = []
    try:
        with path.open("rb") as report:
            for _, element in iterparse(report, events=("start",)):
                if element.tag == "TestCase":
                    cases.append(element)
    except (OSError, ParseError):
        pass
    return [
        Result(suite, case.get("name", ""), ids_in(case.get("tags", "")), *_verdict(case))
        for case in cases
    ]

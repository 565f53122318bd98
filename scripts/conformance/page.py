"""The page that shows each requirement with its tests and its result in each run."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Iterator, Sequence
from urllib.parse import quote

from .join import results_of, status
from .markup import cell, table, text
from .requirements import BACKENDS_OF_SCOPE, Requirement
from .results import Outcome, Result, Run
from .run_facts import facts_table, sources_table, titles
from .sources import Declared

_REASON_LETTERS = 200
_INTRODUCTION = """\
# Conformance

Each requirement of the specification, with its tests and its results. `scripts/spec` writes this page from the
reports of the runs below; do not edit it. A requirement has *passed* in a run only if all its tests for that backend
ran and passed. One that is about the other backend is *out of scope*."""
_FRESHNESS = """\
The results are for the sources with these digests, and say nothing of any others. `scripts/spec --check-page` tells
whether a checkout has those sources, and which parts of it differ."""


def _reason(result: Result) -> str:
    return text(result.detail[:_REASON_LETTERS] + "..." * (len(result.detail) > _REASON_LETTERS))


def _is_due(requirement: Requirement, run: Run) -> bool:
    return run.backend in BACKENDS_OF_SCOPE[requirement.scope]


def _verdict(requirement: Requirement, run: Run) -> str:
    outcome = status(requirement, run)
    if outcome is not Outcome.NOT_RUN:
        return "passed" if outcome is Outcome.PASSED else "**failed**"
    if not _is_due(requirement, run):
        return "out of scope"
    own = [result for result in run.results if requirement.id in result.ids]
    absent = [result for result in own if result.outcome is Outcome.NOT_RUN]
    lead = f"{len(own) - len(absent)} passed, {len(absent)} " if len(absent) < len(own) else ""
    return f"{lead}not run: {'; '.join(dict.fromkeys(map(_reason, absent)))}"


@dataclass(frozen=True)
class Page:
    """`runs` have a result for every test that is due, as `join.completed` leaves them."""

    root: Path
    path: Path
    requirements: Sequence[Requirement]
    tests: Sequence[Declared]
    runs: Sequence[Run]
    problems: Sequence[str]

    def write(self) -> None:
        blocks = [_INTRODUCTION, *self._runs(), *self._faults(), *self._left_out(), *self._topics()]
        self.path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")

    def _link(self, label: str, file: str, anchor: str = "") -> str:
        target = quote(os.path.relpath(self.root / file, self.path.resolve().parent))
        return f"[{text(label)}]({target}{anchor})"

    def _test(self, test: Declared) -> str:
        return self._link(test.name, test.file, f"#L{test.line}")

    def _named(self, result: Result) -> str:
        found = (self._test(test) for test in self.tests if results_of(test, [result]))
        return next(found, text(f"{result.suite}: {result.name}"))

    def _runs(self) -> Iterator[str]:
        if not self.runs:
            return
        counts = [
            Counter(status(each, run) for each in self.requirements if _is_due(each, run))
            for run in self.runs
        ]
        rows = [[f"requirements {o.value}", *(str(c[o]) for c in counts)] for o in Outcome]
        outside = (str(len(self.requirements) - sum(count.values())) for count in counts)
        rows.append(["requirements out of scope", *outside])
        rows += [[f"tests {o.value}", *(str(len(r.having(o))) for r in self.runs)] for o in Outcome]
        yield from ("## The runs", facts_table(self.runs, rows))
        yield from ("## The sources", _FRESHNESS, sources_table(self.runs))

    def _faults(self) -> Iterator[str]:
        rows = [
            [title, self._named(result), text(" ".join(result.ids)), _reason(result)]
            for title, run in zip(titles(self.runs), self.runs)
            for result in run.having(Outcome.FAILED)
        ]
        yield "## Failures and orphans"
        if rows:
            yield table(["run", "test", "of", "failure"], rows)
        if self.problems:
            yield table(["fault"], ([text(problem)] for problem in self.problems))
        if not rows and not self.problems:
            yield "No test failed. Every requirement has a test, and every test cites a requirement."

    def _left_out(self) -> Iterator[str]:
        if not self.runs:
            return
        ran = [r for run in self.runs for r in run.results if r.outcome is not Outcome.NOT_RUN]
        nowhere = [test for test in self.tests if not results_of(test, ran)]
        yield "## What did not run"
        if nowhere:
            yield "**These tests ran in none of the runs.**"
            rows = ([self._test(t), " ".join(t.ids), self._why_never(t)] for t in nowhere)
            yield table(["test", "of", "reason"], rows)
        else:
            yield f"Each of the {len(self.tests)} tests ran in at least one of the runs."
        groups: dict[tuple[str, str, str], list[str]] = {}
        for title, run in zip(titles(self.runs), self.runs):
            for result in run.having(Outcome.NOT_RUN):
                key = (title, text(result.suite), _reason(result))
                groups.setdefault(key, []).append(self._named(result))
        if groups:
            yield "Besides the tests that are for the other backend, each run left out these."
            rows = ([*key, _folded(names)] for key, names in groups.items())
            yield table(["run", "suite", "reason", "tests"], rows)

    def _why_never(self, test: Declared) -> str:
        reasons = [_reason(result) for run in self.runs for result in results_of(test, run.results)]
        return "; ".join(dict.fromkeys(reasons)) or f"needs a run on {test.backends[0]}"

    def _topics(self) -> Iterator[str]:
        for file, group in groupby(self.requirements, key=lambda each: each.file):
            first = (self.root / file).read_text(encoding="utf-8").partition("\n")[0]
            yield f"## {self._link(first[2:] if first.startswith('# ') else file, file)}"
            heads = ["id", "scope", "requirement", "tests", *titles(self.runs)]
            yield table(heads, map(self._row, group))

    def _row(self, each: Requirement) -> list[str]:
        tests = "<br>".join(self._test(test) for test in self.tests if each.id in test.ids)
        verdicts = (_verdict(each, run) for run in self.runs)
        return [each.id, each.scope, cell(each.sentence), tests or "**none**", *verdicts]


def _folded(names: Sequence[str]) -> str:
    return f"<details><summary>{len(names)}</summary>{'<br>'.join(names)}</details>"

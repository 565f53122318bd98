"""scripts/performance-page: keeps the reports in docs/, and makes the page and its chart."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Sequence

from .chart import chart
from .layout import Record
from .tables import results

ROOT = Path(__file__).resolve().parents[2]
PAGE = "performance.md"
CHART = "performance.svg"
REPORTS = {"sparse": "performance.json", "reader": "performance-reader.json"}
MARKER = "<!-- scripts/performance-page replaces everything below this line. -->\n"


def _load(path: Path) -> Record:
    report = json.loads(path.read_text(encoding="utf-8"))
    if not isinstance(report, dict) or report.get("benchmark") not in REPORTS:
        raise ValueError(f"{path} is not a report of scripts/bench")
    if not report["finished"]:
        raise ValueError(f"{path} is from a run that did not finish")
    return report


def _compact(report: Record) -> str:
    """JSON with a line for each row and target, so that two runs can be compared by diff."""

    def tight(value: object) -> str:
        return json.dumps(value, separators=(",", ":"))

    def field(value: object) -> str:
        return (
            "[\n" + ",\n".join(map(tight, value)) + "]" if isinstance(value, list) else tight(value)
        )

    return "{" + ",\n".join(f"{tight(key)}:{field(value)}" for key, value in report.items()) + "}\n"


def _wanted_files(docs: Path, new: Sequence[Path]) -> dict[str, str | None]:
    """What each file should hold, or None if it should not exist."""
    kept = [docs / name for name in REPORTS.values() if (docs / name).exists()]
    reports = {report["benchmark"]: report for report in map(_load, [*kept, *new])}
    files: dict[str, str | None] = {REPORTS[kind]: _compact(each) for kind, each in reports.items()}
    prose, marker, _ = (docs / PAGE).read_text(encoding="utf-8").partition(MARKER)
    if not marker:
        raise ValueError(f"{docs / PAGE} lacks the line {MARKER.strip()}")
    # Without a report from a GPU there is nothing to put in place of what the page has.
    if "sparse" not in reports:
        return {**files, CHART: None}
    picture = chart(reports["sparse"])
    ordered = [reports[kind] for kind in REPORTS if kind in reports]
    page = f"{prose}{MARKER}\n{results(ordered, CHART if picture else None)}"
    return {**files, CHART: picture, PAGE: page}


def main(arguments: Sequence[str], root: Path = ROOT) -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/performance-page",
        description=f"Makes the measured part of docs/{PAGE} from the reports kept in docs/.",
    )
    parser.add_argument(
        "reports", nargs="*", type=Path, help="a sparse.json or reader.json, to be kept from now on"
    )
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a file is out of date"
    )
    options = parser.parse_args(arguments)
    stale = False
    try:
        for name, text in _wanted_files(root / "docs", options.reports).items():
            path = root / "docs" / name
            if text == (path.read_text(encoding="utf-8") if path.exists() else None):
                continue
            stale = True
            if options.check:
                print(f"docs/{name} is out of date; run scripts/performance-page")
            elif text is None:
                path.unlink()
            else:
                path.write_text(text, encoding="utf-8")
                print(f"wrote docs/{name}")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    except KeyError as error:
        parser.error(f"a report lacks the field, or has the unknown name, {error}")
    return int(stale and options.check)

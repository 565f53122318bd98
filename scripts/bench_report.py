#!/usr/bin/env python3
"""Makes report.md and speedups.png from the JSON of scripts/bench. It needs matplotlib.

Given docs/performance.md, it draws that page's solve times in solve-times.png beside it.
"""

import argparse
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

# A row, a target or a whole report, as the benchmarks write them.
Record = dict[str, Any]

WIN, LOSS, PEER = "#2a78d6", "#d03b3b", "#a9adb3"


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    if isinstance(value, dict):
        return ", ".join(f"{name} {cell(each)}" for name, each in value.items())
    # A matrix's name and an error are a user's text, and must not be taken for markup.
    text = "" if value is None else str(value)
    return "".join(c if c.isalnum() or c in " ,.:-_" else f"&#{ord(c)};" for c in text)


def table(records: Sequence[Record]) -> str:
    heads = list(dict.fromkeys(key for record in records for key in record))
    body = [[cell(record.get(head)) for head in heads] for record in records]
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *body])


def by_workload(records: Sequence[Record]) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record["workload"], []).append(record)
    return groups


def sections(report: Record) -> Iterator[str]:
    yield f"# {report['benchmark']}\n\n{table([report['machine']])}\n\n{table(report['targets'])}"
    for workload, rows in by_workload(report["rows"]).items():
        yield f"## {workload}\n\n{table(rows)}"


def chart(rows: Sequence[Record], targets: Sequence[Record]) -> Figure:
    """The scale is logarithmic, so that a loss looks as large as the same gain."""
    groups = by_workload(rows)
    figure = Figure(figsize=(8, 1.2 + 0.4 * len(groups)), layout="constrained")
    axes = figure.subplots()
    for line, (workload, group) in enumerate(groups.items()):
        speedups = sorted(row["speedup"] for row in group)
        heights = [line + (0, -0.15, 0.15)[rank % 3] for rank in range(len(speedups))]
        axes.scatter(speedups, heights, c=[LOSS if s < 1 else WIN for s in speedups], alpha=0.65)
        for target in targets:
            if (target["workload"], target["statistic"]) == (workload, "geometric mean"):
                axes.vlines(target["limit"], line - 0.4, line + 0.4, color="black")
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = [tick for tick in (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 10) if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(groups)), list(groups))
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.4)
    axes.set_title("Speedup over cuSPARSE")
    axes.set_xlabel(
        "A dot is a matrix, red if it loses. A bar is the target for the geometric mean."
    )
    return figure


def solve_times(page: str) -> tuple[str, list[dict[str, str]]]:
    """The rows of a page's table against AmgX, and the last card that is named above it."""
    found = re.search(r"^\|.*\| AmgX, total \|.*\n(\|.*\n)+", page, re.MULTILINE)
    cards = re.findall(r"NVIDIA(?:\s+[A-Z\d]\w+)+", page[: found.start()]) if found else []
    if not found or not cards:
        raise ValueError("it has no table with a column 'AmgX, total' under the name of a card")
    heads, _, *rows = (
        [each.strip(" `") for each in line.strip("|").split("|")] for line in found[0].splitlines()
    )
    return " ".join(cards[-1].split()), [dict(zip(heads, row, strict=True)) for row in rows]


def solve_chart(card: str, rows: Sequence[dict[str, str]]) -> Figure:
    def column(head: str) -> list[float]:
        return [float(row[head].replace(",", "")) for row in rows]

    figure = Figure(figsize=(8, 1.2 + 0.36 * len(rows)), dpi=110, layout="constrained")
    axes = figure.subplots()
    lines = range(len(rows))
    totals = [setup + solve for setup, solve in zip(column("set-up"), column("solve"), strict=True)]
    ours = axes.barh([line - 0.2 for line in lines], totals, 0.4, color=WIN, label="sharded")
    speedups = [f"{each:.1f} times as fast" for each in column("speedup, total")]
    axes.bar_label(ours, speedups, padding=4, color=WIN, fontsize=8.5)
    peer = "AmgX, best of eight configurations"
    axes.barh([line + 0.2 for line in lines], column("AmgX, total"), 0.4, color=PEER, label=peer)
    axes.set_yticks(lines, [row["system"] for row in rows])
    axes.margins(y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="center right", frameon=False)
    axes.set_title(f"Set-up and solve on an {card}")
    axes.set_xlabel("Milliseconds (less is better)")
    return figure


def draw_solve_times(page: Path) -> None:
    card, rows = solve_times(page.read_text("utf-8"))
    # The description lets a test see that the picture is of the page's present figures.
    text = json.dumps([card, rows])
    solve_chart(card, rows).savefig(
        page.with_name("solve-times.png"), metadata={"Description": text}
    )


def write_report(directory: Path) -> None:
    reports = [json.loads(file.read_text("utf-8")) for file in sorted(directory.glob("*.json"))]
    if not reports or not all(report.get("finished") for report in reports):
        raise ValueError("it holds no report, or one of a run that did not finish")
    parts = [section for report in reports for section in sections(report)]
    if timed := [row for report in reports for row in report["rows"] if row.get("speedup")]:
        targets = [target for report in reports for target in report["targets"]]
        chart(timed, targets).savefig(directory / "speedups.png")
        parts.insert(0, "![The speedup over cuSPARSE on each matrix](speedups.png)")
    (directory / "report.md").write_text("\n\n".join(parts) + "\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a directory of JSON reports, or that page")
    path = parser.parse_args().path
    try:
        (draw_solve_times if path.is_file() else write_report)(path)
    except ValueError as fault:
        parser.error(f"{path}: {fault}")


if __name__ == "__main__":
    main()

"""The measured part of the page, as Markdown."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

from .layout import FASTEST, FIGURES, WORKLOADS, Record, of_workload, printable


def _code(text: str) -> str:
    """Text from a user, which must not be taken for markup."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`" if text else ""


def _table(heads: Sequence[str], labels: int, rows: Iterable[Sequence[str]]) -> str:
    """The first `labels` columns are text, and the rest numbers."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    rule = "|" + "---|" * labels + "--:|" * (len(heads) - labels)
    return "\n".join([line(heads), rule, *map(line, rows)])


def _with_variant(label: str, record: Record) -> str:
    return f"{label}, {record['variant']}" if record["variant"] else label


def _cell(row: Record, column: str) -> str:
    if column == FASTEST:
        times = row.get("baselines_us", {})
        return min(times, key=times.get, default="")
    if row.get(column) is None:
        return "failed"
    text = FIGURES[column].show(row[column])
    return f"**{text}**" if column.endswith("speedup") and row[column] < 1 else text


def _target(target: Record) -> list[str]:
    figure = FIGURES[target["figure"]]
    bound = "at most" if target["statistic"] == "maximum" else "at least"
    limit, value, verdict = figure.show(target["limit"]), target["value"], target["verdict"]
    measured = "" if value is None else figure.show(value)
    if verdict == "missed" and measured == limit:
        measured = f"{value:.4f}"
    return [
        _with_variant(WORKLOADS[target["workload"]].title, target),
        f"{figure.head}, {target['statistic']}",
        f"**{verdict}**" if verdict in ("missed", "failed") else verdict,
        measured,
        f"{bound} {limit}",
    ]


def _workload(name: str, report: Record) -> str:
    title, columns = WORKLOADS[name]
    rows = of_workload(report["rows"], name)
    if not rows:
        reason = of_workload(report["targets"], name)[0].get("reason")
        return f"### {title}\n\nNot run{f': {reason}' if reason else ''}."
    labels = [_with_variant(_code(row["matrix"]), row) for row in rows]
    heads = [column if column == FASTEST else FIGURES[column].head for column in columns]
    cells = ([label, *(_cell(row, c) for c in columns)] for label, row in zip(labels, rows))
    errors = "\n".join(
        f"- Error on {label}: {_code(error)}"
        for label, row in zip(labels, rows)
        for error in row.get("errors", [])
    )
    table = _table(["matrix", *heads], 1 + (FASTEST in columns), cells)
    return "\n\n".join(filter(None, [f"### {title}", table, errors]))


def _machine(report: Record) -> str:
    machine = report["machine"]
    if report["benchmark"] == "reader":
        scipy = f", against SciPy {machine['scipy']}" if machine["scipy"] else ""
        return f"The reader was measured on {machine['cores']} cores of {machine['cpu']}{scipy}."
    first, second = machine["place_sms"]
    return (
        f"Measured on an {machine['card']} ({machine['sms']} SMs, in places of {first} and"
        f" {second}) with driver {machine['driver']}, CUDA {machine['cuda']} and cuSPARSE"
        f" {machine['cusparse']}.\nIt copies at {machine['copy_bytes_per_second'] / 1e12:.2f} TB/s,"
        f" counting bytes read and written. The run took {report['seconds']} s."
    )


def results(reports: Sequence[Record], chart_file: str | None) -> str:
    targets = [_target(target) for report in reports for target in report["targets"]]
    parts = [
        "## Results",
        "\n".join(map(_machine, reports)),
        _table(["workload", "figure", "verdict", "measured", "target"], 3, targets),
    ]
    if chart_file:
        parts.append(f"![The speedup over cuSPARSE on each matrix, by workload]({chart_file})")
    for name in WORKLOADS:
        parts += [_workload(name, each) for each in reports if of_workload(each["targets"], name)]
    return "\n\n".join(parts) + "\n"

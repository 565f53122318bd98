"""A chart of every speedup: a line a workload and a dot a matrix.

The SVG is written directly, so that the same figures give the same bytes on any machine.
"""

from __future__ import annotations

import math
from html import escape

from .layout import WORKLOADS, Record, of_workload, printable

_WIDTH, _LEFT, _RIGHT = 760, 200, 735
_TOP, _LINE = 44, 34
_WIN, _LOSS, _INK, _GRID = "#2a78d6", "#d03b3b", "#222", "#ddd"


def _text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _upright(x: float, top: float, bottom: float, color: str, width: int = 1) -> str:
    return f'<path d="M{x:.1f} {top:.1f}V{bottom:.1f}" stroke="{color}" stroke-width="{width}"/>'


def _dot(x: float, y: float, row: Record) -> str:
    color = _LOSS if row["speedup"] < 1 else _WIN
    name = escape(printable(f"{row['matrix']} {row['variant']}".strip()))
    return (
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{color}" fill-opacity=".65">'
        f"<title>{name}: {row['speedup']:.2f}</title></circle>"
    )


def chart(report: Record) -> str | None:
    """None if the report has no speedup."""
    timed = [row for row in report["rows"] if row.get("speedup")]
    if not timed:
        return None
    lines = [name for name in WORKLOADS if of_workload(timed, name)]
    goals = [
        target
        for target in report["targets"]
        if target["statistic"] == "geometric mean" and target["workload"] in lines
    ]
    shown = [1, *(row["speedup"] for row in timed), *(goal["limit"] for goal in goals)]
    # The scale is logarithmic, so that a loss looks as large as the same gain.
    low, high = math.log(min(shown) / 1.1), math.log(max(shown) * 1.1)

    def x_of(speedup: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (math.log(speedup) - low) / (high - low)

    bottom = _TOP + _LINE * len(lines)
    marks = [
        f'<rect width="{_WIDTH}" height="{bottom + 30}" fill="#fff"/>',
        _text(
            _WIDTH / 2,
            24,
            "middle",
            "Speedup over cuSPARSE. A dot is a matrix, red if it loses;"
            " a bar is the target for the geometric mean.",
        ),
    ]
    for tick in (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 10):
        if low <= math.log(tick) <= high:
            marks.append(_upright(x_of(tick), _TOP, bottom, "#888" if tick == 1 else _GRID))
            marks.append(_text(x_of(tick), bottom + 18, "middle", f"{tick}x"))
    for index, name in enumerate(lines):
        y = _TOP + _LINE * (index + 0.5)
        marks.append(_text(_LEFT - 10, y + 4, "end", WORKLOADS[name].title))
        # Neighbours are set off from one another, so that equal speedups stay apart.
        for rank, row in enumerate(
            sorted(of_workload(timed, name), key=lambda row: row["speedup"])
        ):
            marks.append(_dot(x_of(row["speedup"]), y + (0, -6, 6)[rank % 3], row))
        for limit in sorted({goal["limit"] for goal in of_workload(goals, name)}):
            marks.append(_upright(x_of(limit), y - 13, y + 13, _INK, 2))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 30}"'
        f' font-family="sans-serif" font-size="13" fill="{_INK}">'
    )
    return "\n".join([head, *marks, "</svg>"]) + "\n"

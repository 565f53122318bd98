"""What the page shows of each workload, and how each figure is written."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

# A row, a target or a whole report, as the benchmarks write them.
Record = dict[str, Any]


class Figure(NamedTuple):
    head: str
    show: Callable[[float], str]


def _time(microseconds: float) -> str:
    return f"{microseconds:.{0 if microseconds >= 100 else 1}f}"


def _megabytes(count: float) -> str:
    return f"{count / 1e6:.{0 if count >= 1e7 else 2}f}"


_RATIO = "{:.2f}".format
_SHARE = "{:.0%}".format

FIGURES = {
    "nonzeros": Figure("nonzeros", "{:,}".format),
    "cusparse_us": Figure("cuSPARSE", _time),
    "sharded_us": Figure("sharded", _time),
    "speedup": Figure("speedup", _RATIO),
    "bytes_moved": Figure("MB moved", _megabytes),
    "csr_bytes": Figure("MB as CSR", _megabytes),
    "floor_fraction": Figure("of floor", _SHARE),
    "csr_floor_fraction": Figure("of CSR floor", _SHARE),
    "single_cusparse_us": Figure("single: cuSPARSE", _time),
    "single_sharded_us": Figure("single: sharded", _time),
    "single_speedup": Figure("single: speedup", _RATIO),
    "first_plan_us": Figure("first plan", _time),
    "plan_us": Figure("plan", _time),
    "plan_products": Figure("time in products", "{:.1f}".format),
    "plan_share": Figure("memory over CSR's", "{:.1%}".format),
    "default_us": Figure("default split", _time),
    "found_share": Figure("found cut", _SHARE),
    "best_share": Figure("best cut", _SHARE),
    "best_us": Figure("best split", _time),
    "over_best": Figure("time over best", "{:.3f}".format),
    "seconds": Figure("sharded, s", _RATIO),
    "scipy_seconds": Figure("SciPy, s", _RATIO),
    "over_scipy": Figure("time over SciPy's", _RATIO),
    "peak_bytes": Figure("peak MB", _megabytes),
    "time_growth": Figure("growth of time a nonzero", _RATIO),
    "memory_growth": Figure("growth of memory a nonzero", _RATIO),
}

# A column that names cuSPARSE's fastest method.
FASTEST = "fastest"


class Workload(NamedTuple):
    title: str
    columns: tuple[str, ...]


_RACE = ("cusparse_us", "sharded_us", "speedup")
_PRODUCT = (FASTEST, *_RACE, "bytes_moved", "csr_bytes", "floor_fraction", "csr_floor_fraction")
_SINGLE = ("single_cusparse_us", "single_sharded_us", "single_speedup")
_SPLITS = ("default_us", "sharded_us", "best_us", "over_best", "found_share", "best_share")

WORKLOADS = {
    "structured": Workload("SpMV, structured", _PRODUCT),
    "tiled": Workload("SpMV, tiled files", _PRODUCT),
    "irregular": Workload("SpMV, irregular", _PRODUCT),
    "small": Workload(
        "SpMV, small files as graphs", ("nonzeros", *_RACE, "floor_fraction", *_SINGLE)
    ),
    "spmm": Workload("SpMM", _PRODUCT),
    "fp32": Workload("SpMV in FP32", _PRODUCT),
    "engine": Workload("The cuSPARSE engine", (*_RACE, "floor_fraction")),
    "plan": Workload("Plans", ("first_plan_us", "plan_us", "plan_products", "plan_share")),
    "rebalance": Workload("Rebalance", (*_SPLITS, "floor_fraction")),
    "reader": Workload("Reading", ("nonzeros", "seconds", "scipy_seconds", "over_scipy")),
    "growth": Workload(
        "Reading larger files",
        ("nonzeros", "seconds", "peak_bytes", "time_growth", "memory_growth"),
    ),
}


def printable(text: str) -> str:
    """A file's name or an error, on one line."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def of_workload(records: list[Record], workload: str) -> list[Record]:
    return [record for record in records if record["workload"] == workload]

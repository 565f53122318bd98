"""Starts ranks under mpirun, and makes one result of a case's results on all of them."""

from __future__ import annotations

import contextlib
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from .results import Outcome, Result

COUNTS = (1, 2, 3, 4)

# Variables, not options, so that another MPI's mpirun passes over them.
SWITCHES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


@contextlib.contextmanager
def environment() -> Iterator[dict[str, str]]:
    """The variables to add for one job. Open MPI's files go in a directory of the job's own, as two
    mpiruns race to make and remove a common one, and one that is killed leaves its files behind."""
    with tempfile.TemporaryDirectory() as directory:
        wanted = {**SWITCHES, "OMPI_MCA_orte_tmpdir_base": directory}
        yield {name: value for name, value in wanted.items() if name not in os.environ}


def launch(ranks: Sequence[Sequence[str | Path]]) -> list[str | Path]:
    """One job in which each rank has its own command. The host is named, or a batch system's
    allocation would be used."""
    words = [word for rank in ranks for word in (":", "-host", "localhost", "-n", "1", *rank)]
    return ["mpirun", *words[1:]]


def _merged(parts: Mapping[str, Sequence[Result]]) -> list[Result]:
    """Each case once, at its worst. It fails where it is missing from a part."""
    cases: dict[tuple[str, tuple[str, ...]], list[tuple[str, Result]]] = {}
    for part, results in parts.items():
        for result in results:
            cases.setdefault((result.name, result.ids), []).append((part, result))
    merged = []
    for (_, ids), found in cases.items():
        faults = [result.detail for _, result in found if result.outcome is Outcome.FAILED]
        if ids:  # The others tell how one program ended.
            faults += [f"{part}: it did not run" for part in parts if part not in dict(found)]
        worst = min((result for _, result in found), key=lambda r: r.outcome is Outcome.PASSED)
        if faults:
            worst = replace(worst, outcome=Outcome.FAILED, detail="\n".join(dict.fromkeys(faults)))
        merged.append(worst)
    return merged


def across_ranks(reports: Sequence[Sequence[Result]]) -> list[Result]:
    parts = {}
    for rank, results in enumerate(reports):
        part = f"rank {rank} of {len(reports)}"
        parts[part] = [replace(r, detail=r.detail and f"{part}: {r.detail}") for r in results]
    return _merged(parts)


def across_counts(batches: Mapping[int, Sequence[Result]]) -> list[Result]:
    return _merged({f"every rank of {count}": batches[count] for count in sorted(batches)})

"""Which runs docs/conformance.md may be made from, and whether it still describes the sources."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, Sequence

from .digests import Digests, differing, take_digests
from .requirements import BACKENDS
from .results import Run
from .run_facts import digests_on
from .setting import STAMP

PAGE = "docs/conformance.md"


def _objection(run: Run, present: Digests) -> str:
    if not run.setting:
        return "does not say where it was made"
    if parts := differing(run.setting.sources, present):
        return f"was made on other sources than these; what differs: {parts}"
    if not run.setting.build:
        return f"had programs of unknown origin; copy the {STAMP} that scripts/test puts among them"
    if parts := differing(run.setting.build.sources, present):
        return f"had programs that were built from other sources; what differs: {parts}"
    if run.backend == "cuda" and not (run.setting.gpu and run.setting.gpu.card):
        return "does not name its GPU, as `sharded info` gave none"
    return ""


def objections(root: Path, runs: Sequence[tuple[Path, Run]]) -> Iterator[str]:
    present = take_digests(root)
    for path, run in runs:
        if objection := _objection(run, present):
            yield f"the run in {path} {objection}"
    for backend in BACKENDS:
        if all(run.backend != backend for _, run in runs):
            yield f"the page needs the results of scripts/test --backend {backend}"


def staleness(root: Path) -> str:
    """Empty if the page is of the present sources."""
    if not (root / PAGE).is_file():
        return f"{PAGE} is missing"
    shown = digests_on((root / PAGE).read_text(encoding="utf-8", errors="replace"))
    parts = differing(take_digests(root), shown)
    return parts and f"{PAGE} is stale: since its runs, these have changed: {parts}"

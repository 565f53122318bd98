"""The tests that a build leaves out, for want of cuSPARSE or MPI, or by an `#if`."""

from __future__ import annotations

import contextlib
import json
from typing import Any, Sequence

from .join import results_of
from .options import Options
from .processes import ask
from .results import Outcome, Result
from .sources import Declared


def command_info(options: Options, *flags: str) -> dict[str, Any]:
    """Only the command's own word counts, so that a broken build excuses nothing."""
    with contextlib.suppress(ValueError):
        info = json.loads(ask([options.programs / "sharded", "info", *flags, "--json"], options))
        if isinstance(info, dict):
            return info
    return {}


def _excuse(test: Declared, info: dict[str, Any], options: Options) -> tuple[Outcome, str] | None:
    if test.needs_mpi and info.get("mpi") is False:
        if options.mpi:
            return Outcome.FAILED, "--mpi asks for it, but this build has no MPI"
        return Outcome.NOT_RUN, "needs MPI; see --mpi"
    engines = info.get("engines")
    if test.needs_cusparse and isinstance(engines, list) and "cusparse" not in engines:
        return Outcome.NOT_RUN, "needs the cuSPARSE engine"
    return None


def compiled_out(tests: Sequence[Declared], options: Options) -> list[Result]:
    optional = [test for test in tests if test.needs_mpi or test.needs_cusparse]
    info = command_info(options, "--backend", "sim") if optional else {}
    return [
        Result(test.suite, test.name, test.ids, *excuse)
        for test in optional
        if (excuse := _excuse(test, info, options))
    ]


def behind_conditions(tests: Sequence[Declared], results: Sequence[Result]) -> list[Result]:
    """The tests with no result that an `#if` explains. cuSPARSE is for `compiled_out` to judge."""
    return [
        Result(test.suite, test.name, test.ids, Outcome.NOT_RUN, f"compiled only under {branches}")
        for test in tests
        if (branches := " and ".join(c for c in test.conditions if "_HAS_CUSPARSE" not in c))
        and not results_of(test, results)
    ]

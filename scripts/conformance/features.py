"""The tests that a build leaves out, for want of cuSPARSE or MPI."""

from __future__ import annotations

import contextlib
import json
import subprocess
from pathlib import Path
from typing import Any, Sequence

from .options import Options
from .results import Outcome, Result
from .sources import Declared


def _info(options: Options) -> dict[str, Any]:
    """Only the command's own word counts, so that a broken build excuses nothing."""
    command: list[str | Path] = [options.programs / "sharded", "info", "--backend", "sim", "--json"]
    with contextlib.suppress(OSError, subprocess.SubprocessError, ValueError):
        done = subprocess.run(command, capture_output=True, check=True, timeout=options.time_limit)
        if isinstance(info := json.loads(done.stdout), dict):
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
    info = _info(options) if optional else {}
    return [
        Result(test.suite, test.name, test.ids, *excuse)
        for test in optional
        if (excuse := _excuse(test, info, options))
    ]

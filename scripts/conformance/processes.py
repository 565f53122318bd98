"""Runs a program under the time limit, and stops all that it started."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from pathlib import Path
from typing import Sequence

from .options import Options

_running: set[int] = set()


def _members(session: int) -> set[int]:
    members = set()
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(entry.name)) == session:
                members.add(int(entry.name))
    return members


def _stop(session: int) -> None:
    """The program's process group is not enough: mpirun gives each rank one of its own."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(session, signal.SIGKILL)
    killed: set[int] = set()
    while found := _members(session) - killed:
        for process in found:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        killed |= found


def stop_all() -> None:
    """Each program has its own session, so an interrupt does not reach it by itself."""
    for session in list(_running):
        _stop(session)


def ask(command: Sequence[str | Path], options: Options) -> str:
    """What a short program prints, or nothing if it is absent or fails."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, check=True, timeout=options.time_limit)
        return done.stdout.decode(errors="replace")
    return ""


def execute(command: Sequence[str | Path], name: str, options: Options, **variables: str) -> str:
    """Returns nothing if the program succeeds, else how it ended and what it printed."""
    log = options.results / f"{name}.log"
    try:
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=options.root,
                env={**os.environ, **variables},
                start_new_session=True,
            )
    except OSError as error:
        return f"{command[0]} could not start: {error.strerror}"
    _running.add(process.pid)
    try:
        status = process.wait(options.time_limit)
        ending = f"exit status {status}" if status >= 0 else f"killed by signal {-status}"
    except subprocess.TimeoutExpired:
        _stop(process.pid)
        status, ending = process.wait(), f"stopped at the limit of {options.time_limit} s"
    _running.discard(process.pid)
    return f"{ending}\n{log.read_text(encoding='utf-8', errors='replace')}" if status else ""

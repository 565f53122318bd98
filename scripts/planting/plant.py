"""scripts/faults: plants each fault in turn, and says what became of it."""

from __future__ import annotations

import argparse
import signal
import sys
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Sequence

from conformance import ROOT
from conformance.processes import stop_all

from .catalogue import FAULTS, RACES
from .fault import Fault, mirror
from .judges import Judge, Suites, ThreadSanitizer


class Fate(Enum):
    KILLED = "killed"
    SURVIVED = "SURVIVED"
    STALE = "NO LONGER APPLIES"
    BROKEN = "DOES NOT COMPILE"


@dataclass(frozen=True)
class Verdict:
    fate: Fate
    detail: str = ""


def try_fault(fault: Fault, tree: Path, judge: Judge) -> Verdict:
    if not fault.applies(tree):
        return Verdict(Fate.STALE, f"{fault.file} does not hold its old text exactly once")
    with fault.planted(tree):
        if errors := judge.build():
            return Verdict(Fate.BROKEN, errors)
        failure = judge.first_failure(fault.suspects)
    return Verdict(Fate.KILLED, failure) if failure else Verdict(Fate.SURVIVED)


def count_killed(faults: Sequence[Fault], tree: Path, judge: Judge) -> int:
    if trouble := judge.build() or judge.first_failure(""):
        sys.exit(f"The tests fail without a fault, so they would seem to kill any:\n{trouble}")
    killed = 0
    for fault in faults:
        verdict = try_fault(fault, tree, judge)
        print(f"{fault.name:48} {verdict.fate.value}  {verdict.detail}".rstrip(), flush=True)
        killed += verdict.fate is Fate.KILLED
    return killed


def _chosen_names(arguments: Sequence[str]) -> set[str]:
    known = [fault.name for fault in (*FAULTS, *RACES)]
    parser = argparse.ArgumentParser(
        prog="scripts/faults",
        description="Plants faults one at a time in build/faults, a copy of the checkout, and "
        "fails unless a test notices each.",
    )
    parser.add_argument("names", nargs="*", metavar="FAULT", help="default: all of them")
    parser.add_argument("--list", action="store_true", help="print their names")
    given = parser.parse_args(arguments)
    if given.list:
        print(*known, sep="\n")
        parser.exit()
    if unknown := [name for name in given.names if name not in known]:
        parser.error(f"there is no fault '{unknown[0]}'; --list prints their names")
    return set(given.names or known)


def main(arguments: Sequence[str], root: Path = ROOT) -> int:
    names = _chosen_names(arguments)
    tree = root / "build" / "faults"
    mirror(root, tree)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    killed = 0
    try:
        for faults, judge in ((FAULTS, Suites), (RACES, ThreadSanitizer)):
            if chosen := [fault for fault in faults if fault.name in names]:
                killed += count_killed(chosen, tree, judge(tree))
    except KeyboardInterrupt:
        return 130
    finally:
        stop_all()
    print(f"{killed} of {len(names)} faults were killed")
    return 0 if killed == len(names) else 1

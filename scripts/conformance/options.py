"""The options of scripts/test."""

from __future__ import annotations

import argparse
import os
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Collection, Sequence

from .requirements import BACKENDS

CI_SEED = 1


@dataclass(frozen=True)
class Options:
    root: Path
    backend: str
    place_kind: str
    seed: int
    preset: str | None
    prebuilt: Path | None
    mpi: bool
    skip: list[str]
    jobs: int
    time_limit: int
    results: Path
    print_build: bool

    @property
    def build(self) -> Path:
        return self.root / "build" / (self.preset or "sim")

    @property
    def programs(self) -> Path:
        return self.prebuilt or self.build / "bin"

    def command(self, prebuilt: str = "") -> str:
        """What repeats the run. `prebuilt` stands for that option's directory."""
        words = ["scripts/test"]
        if self.prebuilt:
            words += ["--prebuilt", prebuilt or f"'{self.prebuilt}'"]
        elif self.preset:
            words += ["--preset", self.preset]
        words += ["--mpi"] if self.mpi else []
        words += [f"--skip {suite}" for suite in self.skip]
        words += ["--backend", self.backend]
        words += ["--place-kind", self.place_kind] if self.backend == "cuda" else []
        return " ".join([*words, "--seed", str(self.seed)])


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _whole(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**64:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number below 2^64")
    return int(text)


def _positive(text: str) -> int:
    if not 0 < _whole(text) <= 10**6:
        raise argparse.ArgumentTypeError(f"{text} is not between 1 and 1000000")
    return int(text)


def _parser(suites: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/test",
        description="Builds and runs the tests, and joins their results with spec/.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--backend", choices=BACKENDS, default="sim", help="cuda is the GPU conformance run")
    add("--place-kind", choices=("green", "domains", "devices"), help="on a GPU; default green")
    add("--seed", type=_whole, metavar="N", help=f"default: {CI_SEED} if CI=true, else random")
    add("--mpi", action="store_true", help="build with MPI, and fail unless its tests run")
    add("--skip", choices=sorted(suites), action="append", default=[], help="leave a suite out")
    add("--jobs", type=_positive, metavar="N", help="default: the cores, or 1 on a GPU")
    add("--time-limit", type=_positive, default=900, metavar="S", help="a suite; default 900")
    add("--results", type=Path, metavar="DIR", help="default: build/results/BACKEND")
    add("--print-build", action="store_true", help=argparse.SUPPRESS)
    add = parser.add_mutually_exclusive_group().add_argument
    presets = ("sim", "clang", "cuda", "cuda-check", "sanitize")
    add("--preset", choices=presets, help="default: cuda if there is a GPU")
    add("--prebuilt", type=Path, metavar="DIR", help="run the programs in DIR and build nothing")
    return parser


def parse_options(arguments: Sequence[str], root: Path, suites: Collection[str]) -> Options:
    parser = _parser(suites)
    given = parser.parse_args(arguments)
    on_gpu = given.backend == "cuda"
    if given.place_kind and not on_gpu:
        parser.error("--place-kind chooses places on a GPU, so it needs --backend cuda")
    if on_gpu and given.preset not in (None, "cuda"):
        parser.error(f"--backend cuda needs --preset cuda, not {given.preset}")
    if given.mpi and "mpi" in given.skip:
        parser.error("--mpi asks for the suite that --skip mpi leaves out")
    if given.prebuilt and not given.prebuilt.is_dir():
        parser.error(f"--prebuilt {given.prebuilt} is not a directory")
    if given.seed is None:
        given.seed = CI_SEED if os.environ.get("CI") == "true" else random.randrange(2**32)
    given.place_kind = given.place_kind or "green"
    given.prebuilt = given.prebuilt and given.prebuilt.resolve()
    # Programs that share a GPU take turns on it, which would disturb the tests that time a kernel.
    given.jobs = given.jobs or (1 if on_gpu else cores())
    given.results = (given.results or root / "build" / "results" / given.backend).resolve()
    return Options(root=root, **vars(given))

"""Turns a build's compile_commands.json into flags that clang accepts."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

SOURCE_SUFFIXES = (".cpp", ".cu")


@dataclass(frozen=True)
class Unit:
    file: Path
    flags: tuple[str, ...]


def _preprocessor_flags(words: Sequence[str]) -> Iterator[str]:
    for previous, word in zip(words, words[1:]):
        if previous == "-isystem" or word.startswith("-isystem="):
            yield "-isystem" + word.removeprefix("-isystem=")
        elif word.startswith(("-D", "-I")):
            yield word


def _cuda_flags(nvcc: str, scratch: Path) -> list[str]:
    toolkit = Path(shutil.which(nvcc) or nvcc).resolve().parents[1]
    # clang 19 includes this header, which CUDA 13 dropped.
    (scratch / "texture_fetch_functions.h").touch()
    return [
        "-xcuda",
        "--cuda-host-only",
        f"--cuda-path={toolkit}",
        "-nocudalib",
        "-D__CUDA_ARCH_LIST__=900",  # Or CUB instantiates its kernels for every architecture.
        "-Wno-unknown-cuda-version",
        f"-isystem{toolkit}/include/cccl",
        f"-idirafter{scratch}",
    ]


def _has_cuda_code(file: Path) -> bool:
    """Other .cu files read the same as plain C++, which spares clang-tidy all of CUB. The CUDA half
    of each header is linted through the files under cuda/ directories.
    """
    text = file.read_text(encoding="utf-8")
    return "cuda" in file.parent.parts[-2:] or bool(re.search("__CUDA|__global__|__device__", text))


def _tries_newer_headers(words: Sequence[str]) -> bool:
    return any("CMakeFiles/newer_" in word for word in words)


def read_units(build: Path, scratch: Path) -> list[Unit]:
    """All share one set of definitions and include paths, so that any two can share a batch."""
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    commands = [(Path(entry["file"]).resolve(), shlex.split(entry["command"])) for entry in entries]
    usual = [words for _, words in commands if not _tries_newer_headers(words)]
    shared = dict.fromkeys(flag for words in usual for flag in _preprocessor_flags(words))
    units = []
    for file, words in commands:
        if file.suffix == ".cu" and _tries_newer_headers(words):
            continue  # Built again only to try another CCCL.
        if Path(words[0]).name != "nvcc":
            language = ["-xc++"]
        elif _has_cuda_code(file):
            language = _cuda_flags(words[0], scratch)
        else:
            # Spelled differently, to keep these out of the batches of .cpp files.
            language = ["-x", "c++"]
        own = _preprocessor_flags(words) if _tries_newer_headers(words) else shared
        units.append(Unit(file, (*language, "-std=c++20", *own)))
    return units


def unit_for_header(header: Path, units: Sequence[Unit]) -> Unit | None:
    """A header borrows the flags of the nearest source that can compile it."""
    able = [unit for unit in units if header.suffix != ".cuh" or "-xcuda" in unit.flags]
    if not able:
        return None
    nearest = max(able, key=lambda unit: len(os.path.commonpath([unit.file, header])))
    return Unit(header, nearest.flags)

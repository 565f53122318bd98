"""Finds out where, how and on which code a run is made."""

from __future__ import annotations

import contextlib
import json
import re
from dataclasses import asdict, replace
from datetime import datetime, timezone
from pathlib import Path

from .digests import differing, take_digests
from .features import command_info
from .options import Options
from .processes import ask
from .results import Build, Gpu, Setting

# It lies among the programs, so that it goes wherever they are copied.
STAMP = "build.json"
_NOTE = "sources-before-build.json"


def note_sources_before_build(options: Options) -> None:
    """A file that is edited while the build runs may or may not be in the programs."""
    if not options.prebuilt:
        options.results.mkdir(parents=True, exist_ok=True)
        digests = json.dumps(take_digests(options.root))
        (options.results / _NOTE).write_text(digests, encoding="utf-8")


def _compiler(build: Path, language: str, *facts: str) -> str:
    """As the CMake that last configured the build found it."""
    files = build.glob(f"CMakeFiles/*/CMake{language}Compiler.cmake")
    newest = max(files, key=lambda file: file.stat().st_mtime, default=None)
    text = newest.read_text(encoding="utf-8") if newest else ""
    values = dict(re.findall(rf'^set\(CMAKE_{language}_COMPILER_(\w+) "(.*)"\)', text, re.MULTILINE))
    return " ".join(values[fact] for fact in facts if fact in values)


def _stamp_new_build(options: Options) -> None:
    note = options.results / _NOTE
    if not options.prebuilt and note.exists() and options.programs.is_dir():
        build = Build(
            sources=json.loads(note.read_text(encoding="utf-8")),
            preset=options.build.name,
            compiler=_compiler(options.build, "CXX", "ID", "VERSION"),
            cuda=_compiler(options.build, "CUDA", "VERSION"),
        )
        (options.programs / STAMP).write_text(json.dumps(asdict(build)), encoding="utf-8")
    note.unlink(missing_ok=True)


def _build(options: Options) -> Build | None:
    with contextlib.suppress(OSError, TypeError, ValueError):
        return Build(**json.loads((options.programs / STAMP).read_text(encoding="utf-8")))
    return None


def _gpu(options: Options) -> Gpu:
    info = command_info(options, "--backend", "cuda", "--place-kind", options.place_kind)
    places = info.get("place_list", [])
    drivers = ask(["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"], options)
    return Gpu(
        card=", ".join(dict.fromkeys(place["device_name"] for place in places)),
        sm_counts=[place["sm_count"] for place in places],
        place_kind=", ".join(dict.fromkeys(place["kind"] for place in places)),
        driver=drivers.partition("\n")[0].strip(),
    )


def take_setting(options: Options) -> Setting:
    _stamp_new_build(options)
    sources, build = take_digests(options.root), _build(options)
    if build and (parts := differing(build.sources, sources)):
        print(f"note: the programs were built from other sources; these differ: {parts}")
    return Setting(
        date=datetime.now(timezone.utc).date().isoformat(),
        command=options.command(prebuilt="DIR"),
        seed=options.seed,
        sources=sources,
        build=build,
        gpu=_gpu(options) if options.backend == "cuda" else None,
    )


def recheck_sources(setting: Setting, root: Path) -> Setting:
    """A part that was edited during the run has no digest, and so matches no tree."""
    now = take_digests(root)
    kept = {part: digest for part, digest in setting.sources.items() if now[part] == digest}
    return replace(setting, sources=kept)

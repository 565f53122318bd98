"""usage: python3 -m lint BUILD_DIRECTORY FILE...

A header is linted through the sources that include it, or alone if none of those given does.
"""

from __future__ import annotations

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Sequence

from conformance.options import cores

from . import plugin
from .batch import Batch, make_batches
from .flags import SOURCE_SUFFIXES, Unit, read_units, unit_for_header
from .tidy import lint


def _choose(files: Sequence[Path], built: Sequence[Unit]) -> list[Unit]:
    chosen = [unit for unit in built if unit.file in files]
    code = "".join(file.read_text(encoding="utf-8") for file in files)
    for file in files:
        if file.suffix in SOURCE_SUFFIXES:
            if all(unit.file != file for unit in chosen):
                print(f"not linted, since this build does not compile it: {file}")
        elif not any(f"{file.name}{end}" in code for end in '>"'):
            if unit := unit_for_header(file, built):
                chosen.append(unit)
            else:
                print(f"not linted, since it needs CUDA: {file}")
    return chosen


def _is_clean(batch: Batch, scratch: Path, loaded: Path) -> bool:
    start = time.monotonic()
    findings = lint(batch, scratch, loaded)
    first = "/".join(batch.files[0].parts[-2:])
    seconds = time.monotonic() - start
    sys.stdout.write(f"{findings}{len(batch.files):3} files from {first:40} {seconds:6.1f} s\n")
    sys.stdout.flush()
    return not findings


def main(build: str, *names: str) -> int:
    scratch = Path(build).resolve() / "lint"
    scratch.mkdir(exist_ok=True)
    built = [*read_units(Path(build), scratch), plugin.UNIT]
    batches = make_batches(_choose([Path(name).resolve() for name in names], built))
    loaded = plugin.build()
    with ThreadPoolExecutor(cores()) as pool:
        clean = list(pool.map(lambda batch: _is_clean(batch, scratch, loaded), batches))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

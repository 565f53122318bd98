"""Runs clang-tidy on one batch."""

from __future__ import annotations

import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from .batch import Batch
from .plugin import CHECK

CLANG_TIDY = "clang-tidy-19"


def _tidy(batch: Batch, scratch: Path, plugin: Path) -> str:
    """The findings, at their places in the real files; empty if there is none."""

    def real_place(place: re.Match[str]) -> str:
        return "{}:{}".format(*batch.locate(int(place[1])))

    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=scratch, suffix=".cpp") as pasted:
        pasted.write(batch.text())
        pasted.flush()
        command = [CLANG_TIDY, "--quiet", f"--config-file={batch.config}", pasted.name]
        command += [f"--load={plugin}", f"--checks={CHECK}", "--", *batch.flags, "-ferror-limit=0"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return ""
    report = done.stdout or done.stderr or f"{CLANG_TIDY} ended with status {done.returncode}\n"
    return re.sub(rf"{re.escape(pasted.name)}:(\d+)", real_place, report)


def lint(batch: Batch, scratch: Path, plugin: Path) -> str:
    """Files that do not compile together, as when both define one private name, are parted."""
    findings = _tidy(batch, scratch, plugin)
    blamed = set(re.findall(r"^(.*?):\d+:\d+: error: .*\[clang-diagnostic-error", findings, re.M))
    if len(batch.files) == 1 or not blamed:
        return findings
    apart = tuple(file for file in batch.files[1:] if str(file) in blamed)
    apart = apart or batch.files[len(batch.files) // 2 :]
    print(f"linting apart, as they clash with their batch: {' '.join(file.name for file in apart)}")
    rest = tuple(file for file in batch.files if file not in apart)
    return "".join(lint(replace(batch, files=part), scratch, plugin) for part in (rest, apart))

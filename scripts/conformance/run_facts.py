"""The tables that say where, how and on which code the runs were made."""

from __future__ import annotations

import re
from typing import Sequence

from .digests import Digests
from .markup import table, text
from .results import Run, Setting

_UNKNOWN = "not recorded"


def _title(run: Run) -> str:
    gpu = run.setting and run.setting.gpu
    return "simulator" if run.backend == "sim" else text(gpu.card if gpu and gpu.card else "GPU")


def titles(runs: Sequence[Run]) -> list[str]:
    plain = [_title(run) for run in runs]
    return [
        f"{title} ({plain[: i + 1].count(title)})" if plain.count(title) > 1 else title
        for i, title in enumerate(plain)
    ]


def _facts(setting: Setting) -> dict[str, str]:
    facts = {"date": setting.date, "command": setting.command, "seed": str(setting.seed)}
    if build := setting.build:
        facts |= {"preset": build.preset, "compiler": build.compiler, "CUDA": build.cuda or "none"}
    else:
        facts |= dict.fromkeys(("preset", "compiler", "CUDA"), "")
    if gpu := setting.gpu:
        sms = " + ".join(map(str, gpu.sm_counts))
        places = gpu.place_kind and f"{gpu.place_kind}, {sms} SMs"
        facts |= {"card": gpu.card, "driver": gpu.driver, "places": places}
    return {name: text(value) or _UNKNOWN for name, value in facts.items()}


def facts_table(runs: Sequence[Run], more_rows: Sequence[Sequence[str]]) -> str:
    columns = [_facts(run.setting) if run.setting else {"date": _UNKNOWN} for run in runs]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
    return table(["", *titles(runs)], [*rows, *more_rows])


def sources_table(runs: Sequence[Run]) -> str:
    """A part has one digest only if every run was made on it, with programs built from it."""
    trees: list[Digests] = []
    for setting in (run.setting for run in runs):
        trees += [setting.sources, setting.build.sources] if setting and setting.build else [{}]
    rows = []
    for part in dict.fromkeys(part for tree in trees for part in tree):
        digests = dict.fromkeys(tree.get(part, _UNKNOWN) for tree in trees)
        rows.append([text(part), text(" or ".join(digests))])
    return table(["part", "digest"], rows) if rows else "No digest was recorded."


def digests_on(page: str) -> Digests:
    """Reads back what `sources_table` wrote."""
    rows = page.partition(table(["part", "digest"], []))[2].partition("\n\n")[0]
    return dict(re.findall(r"^\| (.+?) \| (.+?) \|$", rows.replace("\\", ""), re.MULTILINE))

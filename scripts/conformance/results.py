"""What a run of the tests found, and its form on disk."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from .digests import Digests
from .requirements import BACKENDS


class Outcome(str, Enum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Result:
    suite: str
    name: str
    ids: tuple[str, ...]
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class Build:
    """What the programs were made from. `cuda` is nvcc's version, if it took part."""

    sources: Digests
    preset: str
    compiler: str
    cuda: str


@dataclass(frozen=True)
class Gpu:
    """A field is empty if the machine did not tell."""

    card: str
    sm_counts: list[int]
    place_kind: str
    driver: str


@dataclass(frozen=True)
class Setting:
    """Where, how and on which code a run was made."""

    date: str
    command: str
    seed: int
    sources: Digests
    build: Build | None
    gpu: Gpu | None

    @staticmethod
    def of(data: dict[str, Any]) -> Setting:
        build = data["build"] and Build(**data["build"])
        return Setting(**{**data, "build": build, "gpu": data["gpu"] and Gpu(**data["gpu"])})


@dataclass(frozen=True)
class Run:
    backend: str
    results: list[Result]
    setting: Setting | None = None

    def having(self, outcome: Outcome) -> list[Result]:
        return [result for result in self.results if result.outcome is outcome]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")

    @staticmethod
    def load(path: Path) -> Run:
        """Raises OSError or ValueError if `path` is not what `save` wrote."""
        try:
            data = json.loads(path.read_text(encoding="utf-8"))
            results = [
                Result(r["suite"], r["name"], tuple(r["ids"]), Outcome(r["outcome"]), r["detail"])
                for r in data["results"]
            ]
            if data["backend"] not in BACKENDS:
                raise KeyError("backend")
            setting = data.get("setting")
            return Run(data["backend"], results, Setting.of(setting) if setting else None)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a results.json from scripts/test") from error

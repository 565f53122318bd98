"""Runs the tests and joins their results with the requirements in spec/."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

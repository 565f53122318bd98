"""Holds the CMake of the manual to a project that is really built."""

import re

# What a reader puts names of their own for.
_PLACEHOLDER = re.compile(r"app|main\.cu|\$\{\w+\}")


def _commands(code: str) -> list[list[str]]:
    """Each as its name and its arguments. Anything else is taken for a command with none."""
    found = re.findall(r"(\w+)\s*\(([^()]*)\)|(\S+)", re.sub(r"#.*", "", code))
    return [[name or stray, *arguments.split()] for name, arguments, stray in found]


def _shows(shown: list[str], built: list[str]) -> bool:
    """The project may have more arguments at the end."""
    same = (
        ours == theirs or _PLACEHOLDER.fullmatch(ours)
        for ours, theirs in zip(shown, built, strict=False)
    )
    return len(shown) <= len(built) and all(same)


def first_command_not_in(project: str, block: str) -> str:
    """Empty if the project has all of the block's commands, in that order."""
    rest = iter(_commands(project))
    for shown in _commands(block):
        if not any(_shows(shown, built) for built in rest):
            return f"{shown[0]}({' '.join(shown[1:])})"
    return ""

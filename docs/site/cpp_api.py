# mypy: disable-error-code="import-not-found, import-untyped"
"""Runs Doxygen on copies of the public headers that hold only the API.

The copy of `solve/amg.hpp` is `solve-amg.hpp`, because Breathe finds a file by its name alone.
"""

import re
import subprocess
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util import logging

_NOT_API = re.compile(
    r"^namespace (sharded::)?detail \{$(?s:.*?)^\}  // namespace (sharded::)?detail$"
    r"|^(inline namespace|\}  // namespace) SHARDED_COMPILER_MODE.*"
    r"|^(?P<margin> *) (private|protected):$(?s:.*?)(?=^(?P=margin)(\};| public:))"
    r"|(?<=\{\n)  using .*\n(?:(?:  .*)?\n)*?(?= public:)"  # What a class has before `public:`.
    r"|^( *template <.*>\n)? *friend (struct|class) [^{\n]*;"
    r"|^(template <.*>\n)?(struct|class) \w+;"
    r"|^template <.*>\n.* detail::is_container<.*"
    r"|\[\[nodiscard\]\] *",
    re.MULTILINE,
)
# A comment that stands above the first declaration, and apart from it, describes the whole header.
_PREFACE = re.compile(r"^((?://(?: .*)?\n)+)(?:\n|namespace sharded)", re.MULTILINE)
_SIM = re.compile(r"(?ms)^namespace sharded::sim \{$(.*?)^\}  // namespace sharded::sim$")
_CONCEPT = re.compile(r"(?m)^(?:///.*\n)*template <.*>\nconcept (\w+) =.*\n(?:[ }].*\n)*")
_SHOWN = re.compile(r"(?m)^\.\. doxygenfile:: (.+)$")

_concepts: dict[str, list[str]] = {}


def public_headers(root: Path) -> dict[str, str]:
    include = root / "include/sharded"
    return {
        "-".join(path.relative_to(include).parts): _NOT_API.sub("", path.read_text("utf-8"))
        for path in sorted(include.rglob("*.hpp"))
        if not path.is_relative_to(include / "detail")
    }


def as_documented(text: str) -> str:
    found = _PREFACE.search(text.partition("\n///")[0])
    preface = re.sub(r"(?m)^//", "///", found[1]) if found else ""
    # Every section of the reference would otherwise begin with `namespace sharded`.
    text = re.sub(r"(?m)^(namespace sharded \{|\}  // namespace sharded)$", "", text)
    return f"/// @file\n{preface}\n{text}"


def run_doxygen(app: Sphinx) -> None:
    copies = app.srcdir / "build/docs/headers"
    copies.mkdir(parents=True, exist_ok=True)
    pages = "".join(page.read_text("utf-8") for page in app.confdir.glob("api/*.rst"))
    shown, sim, concepts = _SHOWN.findall(pages), "", ""
    for name, text in public_headers(app.srcdir).items():
        if name in shown:
            # A namespace can be shown only once, and only some versions of Doxygen list a file's
            # concepts. So both go in files of their own.
            sim += "".join(_SIM.findall(text))
            concepts += "\n".join(each[0] for each in _CONCEPT.finditer(text)) + "\n"
            _concepts[name] = _CONCEPT.findall(text)
            (copies / name).write_text(as_documented(_CONCEPT.sub("", _SIM.sub("", text))), "utf-8")
        elif "namespace sharded" in text:
            logging.getLogger(__name__).warning("add %s to a page of docs/api/", name)
    (copies / "sim.hpp").write_text(f"namespace sim {{{sim}}}\n", "utf-8")
    (copies / "concepts.hpp").write_text(concepts, "utf-8")
    subprocess.run(["doxygen", "docs/site/Doxyfile"], cwd=app.srcdir, check=True)


def add_concepts(_app: Sphinx, _docname: str, source: list[str]) -> None:
    def with_concepts(file: re.Match[str]) -> str:
        names = _concepts.get(file[1], [])
        return file[0] + "".join(f"\n.. doxygenconcept:: {name}" for name in names)

    source[0] = _SHOWN.sub(with_concepts, source[0])


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", run_doxygen)
    app.connect("source-read", add_concepts)

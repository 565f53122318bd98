# mypy: disable-error-code="import-not-found, import-untyped"
"""Makes the site's sidebar from the lists of pages in the README, so that there is only one."""

import re
from pathlib import Path

from sphinx.application import Sphinx

# A heading of the third level, and the rows of the table under it.
_GROUP = re.compile(r"^### (.+)\n\n((?:\|.*\n)+)", re.MULTILINE)
_ROW = re.compile(r"^\| \[(.+?)\]\((.+?)\.(?:md|rst)\)", re.MULTILINE)


def toctree(options: str, entries: list[str]) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", options, *entries, "```", ""])


def add_toctrees(app: Sphinx, docname: str, source: list[str]) -> None:
    if docname == app.config.root_doc:
        for caption, rows in _GROUP.findall(source[0]):
            pages = [f"{title} <{page}>" for title, page in _ROW.findall(rows)]
            source[0] += toctree(f":caption: {caption}", pages)
    elif Path(docname).name == "README":
        source[0] += toctree(":glob:", ["*"])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_toctrees)

# mypy: disable-error-code="import-not-found, import-untyped"
"""Gives a page to each source file or folder that the manual links to, as GitHub does."""

import html
import os
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, find_lexer_class_for_filename
from sphinx import addnodes
from sphinx.application import Sphinx

_linked: set[Path] = set()


def page_of(app: Sphinx, path: Path) -> str:
    return f"source/{path.relative_to(app.srcdir)}"


def redirect_links(app: Sphinx, doctree: nodes.document) -> None:
    """MyST would offer a file as a download, and take a folder for a broken link."""
    here = app.env.docname
    for link in [
        *doctree.findall(addnodes.download_reference),
        *doctree.findall(addnodes.pending_xref),
    ]:
        if link.get("reftype") != "myst" or link.get("refdomain") == "doc":
            continue
        path = Path(app.env.relfn2path(link["reftarget"].partition("#")[0])[1])
        if path.exists() and not link["reftarget"].startswith("#"):
            _linked.add(path)
            address = app.builder.get_relative_uri(here, page_of(app, path))
            link.replace_self(nodes.reference("", "", *link.children, refuri=address))


def pages_for(app: Sphinx, path: Path) -> Iterator[tuple[str, dict[str, str], str]]:
    if path.is_dir():
        body = ""
        for child in sorted(path.glob("[!._]*")):
            address = html.escape(f"{path.name}/{child.name}.html")
            body += f'<p><a href="{address}">{html.escape(child.name)}</a></p>'
            yield from pages_for(app, child)
    else:
        lexer = find_lexer_class_for_filename(path.name) or TextLexer
        body = highlight(path.read_text("utf-8", errors="replace"), lexer(), HtmlFormatter())
    title = html.escape(os.path.relpath(path, app.srcdir))
    yield page_of(app, path), {"title": title, "body": f"<h1>{title}</h1>{body}"}, "page.html"


def collect_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
    for path in sorted(_linked):
        yield from pages_for(app, path)


def setup(app: Sphinx) -> None:
    # Before Sphinx collects the downloads.
    app.connect("doctree-read", redirect_links, priority=100)
    app.connect("html-collect-pages", collect_pages)

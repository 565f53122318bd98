# mypy: disable-error-code="import-not-found, import-untyped"
"""Tidies the Python reference, and warns of a public name that it leaves out."""

import re

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.ext.napoleon.docstring import NumpyDocstring
from sphinx.util import logging


def parse_docstring(
    _app: Sphinx, kind: str, _name: str, _object: object, _options: object, lines: list[str]
) -> None:
    """As Napoleon does, except that it would take an attribute's "a: b" for a type and a text."""
    if not kind.endswith(("attribute", "property")):
        lines[:] = NumpyDocstring(lines).lines()


def hide_private_modules(_app: Sphinx, doctree: nodes.document) -> None:
    for link in doctree.findall(addnodes.pending_xref):
        if found := re.fullmatch(r"sharded\._\w+\.(\w+)", link["reftarget"]):
            link["reftarget"] = found[1]
            link[:] = [nodes.Text(found[1])]


def warn_of_missing_names(_app: Sphinx, env: BuildEnvironment) -> None:
    shown = env.domains.python_domain.objects
    modules = vars(env)["autoapi_all_objects"]
    for module in ("sharded", "sharded.linalg", "sharded.torch"):
        for name in modules[module].all:
            if f"{module}.{name}" not in shown:
                logging.getLogger(__name__).warning("add %s to docs/api/python.rst", name)


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", parse_docstring)
    app.connect("doctree-read", hide_private_modules)
    app.connect("env-check-consistency", warn_of_missing_names)

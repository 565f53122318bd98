"""Sphinx's settings. scripts/docs builds the site.

The sources are read from the root of the checkout, so a link means the same here as on GitHub.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "docs/site"), str(ROOT / "python")]

project = "sharded"
extensions = [
    "autoapi.extension",
    "breathe",
    "myst_parser",
    "sphinx.ext.autodoc",
    # These are in docs/site/.
    "cpp_api",
    "navigation",
    "python_api",
    "source_links",
]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "spec/*.md"]
exclude_patterns = [".git", "build"]

myst_heading_anchors = 4
highlight_language = "none"
default_role = "literal"

breathe_projects = {project: ROOT / "build/docs/xml"}
breathe_default_project = project
breathe_show_include = False
maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

# The package is parsed and not imported, so nothing has to be compiled.
autoapi_dirs = [ROOT / "python/sharded"]
autoapi_generate_api_docs = False
autodoc_member_order = "bysource"

html_theme = "furo"
html_title = project
html_static_path = ["site/style.css"]
html_css_files = ["style.css"]
html_copy_source = False
html_show_copyright = False

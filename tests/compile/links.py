"""Where the links of a page lead."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from manual import Page, read_page


def links_of(page: Page) -> Iterator[tuple[int, str]]:
    """Each target inside the project, with its line."""
    for number, line in enumerate(page.prose, start=1):
        for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", line)):
            if "://" not in target:
                yield number, target


def _anchors(page: Page) -> set[str]:
    """As GitHub names headings."""
    headings = (line.lstrip("#").strip().lower() for line in page.prose if re.match("#+ ", line))
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def broken_links(page: Page, root: Path) -> Iterator[str]:
    here = root / page.name
    for number, target in links_of(page):
        file, _, anchor = target.partition("#")
        path = (here.parent / unquote(file)).resolve() if file else here
        if not path.exists():
            yield f"{page.name}:{number}: there is no {file}"
        elif anchor and path.suffix == ".md" and anchor not in _anchors(read_page(path, root)):
            yield f"{page.name}:{number}: {path.name} has no heading #{anchor}"

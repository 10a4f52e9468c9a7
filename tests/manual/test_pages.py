"""The examples of the README and the manual run as they are written, and print what the pages show.

`make test-manual` runs this folder, and `make refresh-docs` runs it with `--rewrite`.
"""

import pytest

from .reader import EXAMPLE, ROOT, Reader

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if EXAMPLE.search(page.read_text()) and page.name != "lifecycle.md"  # that one has a test of its own
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, check_page, missing):
    check_page(page, Reader(missing))

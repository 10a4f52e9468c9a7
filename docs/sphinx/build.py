"""Builds the site in build/site with Sphinx. A broken link, or a page that docs/index.md does not list, fails it.

The pages are plain Markdown that also reads well in the repository. So they are copied first, with the few pages from
outside docs/, and the navigation is made from the headings and tables of docs/index.md.
"""

import re
import shutil
import sys
from pathlib import Path

from sphinx.cmd.build import main

ROOT = Path(__file__).resolve().parents[2]
SOURCE, SITE = ROOT / "build" / "site-source", ROOT / "build" / "site"
#: Each page's name in the site.
PAGES = {
    **{page: page.name for page in ROOT.glob("docs/*.md")},
    **{page: page.name.lower() for page in (ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md")},
    **{page: f"{page.parent.name}.md" for page in ROOT.glob("plugins/*/README.md")},
}
LINK = re.compile(r"(?<!!)\[(?P<text>[^\]]*)\]\((?!https?:)(?P<path>[^)#\s]+)(?P<anchor>#[^)]*)?\)")


def with_site_links(page):
    """Point a page's links at the site's pages. A link to any other file of the repository becomes plain text."""

    def relinked(link):
        target = (page.parent / link["path"]).resolve()
        if name := PAGES.get(target) or PAGES.get(target / "README.md"):
            return f"[{link['text']}]({name}{link['anchor'] or ''})"
        return link["text"] if target.exists() else link[0]

    return LINK.sub(relinked, page.read_text())


def navigation(index):
    """Make a group of each section of the index, with the pages that begin the rows of its table."""
    for section in index.split("\n## ")[1:]:
        if pages := re.findall(r"^\| \[(.*?)\]\(([\w-]+)\.md\)", section, re.MULTILINE):
            entries = "".join(f"{title} <{name}>\n" for title, name in pages)
            yield f"\n```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{entries}```\n"


if __name__ == "__main__":
    for folder in (SOURCE, SITE):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "docs", SOURCE, ignore=shutil.ignore_patterns("sphinx"))
    for page, name in PAGES.items():
        text = with_site_links(page)
        (SOURCE / name).write_text(text + "".join(navigation(text)) if name == "index.md" else text)
    options = ["--quiet", "--nitpicky", "--fail-on-warning", "--doctree-dir", SOURCE / ".doctrees"]
    sys.exit(main([*map(str, [*options, "--conf-dir", Path(__file__).parent, SOURCE, SITE])]))

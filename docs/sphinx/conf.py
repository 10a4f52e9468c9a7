"""Sphinx's settings. The site loads nothing from the network, so it and its search also work from a folder."""

import tomllib
from pathlib import Path

project = "imbtk"
release = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["version"]

extensions = ["myst_parser"]
myst_heading_anchors = 4
# Or Sphinx would turn the two hyphens of an option into a dash.
smartquotes = False

html_theme = "furo"
html_title = f"imbtk {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_show_sourcelink = False

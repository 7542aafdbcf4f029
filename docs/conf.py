"""The manual as a site: ``python -m sphinx -W docs build/site``."""

import re

import skclust

project = "skclust"
release = skclust.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
default_role = "py:obj"
smartquotes = False  # The docstrings quote option values.
toc_object_entries_show_parents = "hide"

myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4

autodoc_typehints = "none"  # The docstrings give the types.
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_title = f"skclust {release}"
html_show_copyright = html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 6}
html_sidebars = {"index": [], "benchmarks": []}

# The pages under each page. They are listed here so that the pages stay plain Markdown.
NAVIGATION = {
    "index": [
        "User guide <choosing>",
        "Examples <examples/README>",
        "Reference <api>",
        "benchmarks",
        "Development <architecture>",
    ],
    "choosing": [
        "kmeans",
        "spectral",
        "cluster-count",
        "images",
        "linkage",
        "regression",
        "metrics-and-plots",
        "large-data",
        "threads",
        "migrating",
    ],
    "examples/README": ["*"],
    "architecture": ["internals", "graphs", "paths", "contributing"],
}


def add_navigation(app, page, source):
    if page in NAVIGATION:
        lines = ["", "```{toctree}", ":hidden:", ":glob:", *NAVIGATION[page], "```"]
        source[0] += "\n".join(lines)


def escape_shapes(app, what, name, thing, options, lines):
    """Keep reST from reading a link in ``of shape (n_features_in_,)``."""
    for at, line in enumerate(lines):
        lines[at] = re.sub(r"of shape \(.*?\)", lambda shape: shape[0].replace("_", r"\_"), line)


def setup(app):
    app.connect("autodoc-process-docstring", escape_shapes, priority=900)
    app.connect("source-read", add_navigation)

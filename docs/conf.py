"""Sphinx's settings. `make docs` builds the site, and needs no network."""

import re

import bulkit

project = "bulkit"
author = "The bulkit developers"
copyright = author
release = bulkit.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_click",
    "sphinx_copybutton",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "literal"
smartquotes_action = "D"  # Dashes only: quotes in a command's help must stay fit to paste.
myst_heading_anchors = 3  # So a link to a heading works on the site as it does in the repository.

autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False  # It would repeat the text of "adata, layer" under each name.
napoleon_custom_sections = ["Returns"]  # Ours are prose, whose first line would be taken for a type.

html_theme = "sphinx_book_theme"
html_title = project
html_theme_options = {"navbar_persistent": [], "collapse_navbar": True, "use_download_button": False}
html_copy_source = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]


def keep_as_typed(app, context, lines):
    """Show a command's help as the terminal does: examples as code, and stars and --flags not as markup."""
    for number, line in enumerate(lines):
        if line == "| Examples:":
            lines[number] = ".. rubric:: Examples\n.. code-block:: sh\n"
        elif line.startswith("|  "):
            lines[number] = line.replace("|", " ", 1)
        elif not line.startswith(".. "):
            lines[number] = re.sub(r"\*|-(?=-)", r"\\\g<0>", line)
    lines[:] = "\n".join(lines).split("\n")


def setup(app):
    """Connect to sphinx-click's events."""
    app.connect("sphinx-click-process-description", keep_as_typed)
    app.connect("sphinx-click-process-options", keep_as_typed)

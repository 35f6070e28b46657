"""Sphinx's settings for the site."""

from occzoo import __version__

project, release, copyright = "occzoo", __version__, "The occzoo maintainers"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_sourcelink = "furo", "occzoo", False
html_static_path = html_css_files = ["site.css"]
smartquotes = False  # or options that are copied from the reference would not run

myst_enable_extensions, myst_heading_anchors = ["html_image"], 3
nb_execution_mode = "off"  # they are committed with their outputs
nb_merge_streams = True

default_role = "literal"  # as backticks are in Markdown
autodoc_typehints, autodoc_member_order, autodoc_preserve_defaults = "none", "bysource", True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

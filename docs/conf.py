"""Sphinx's settings. The API pages come from the docstrings."""

project = "fastml"
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 4
default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator"}
autodoc_typehints = "none"
napoleon_use_ivar = True

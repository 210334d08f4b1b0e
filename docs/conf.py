"""Sphinx's settings. The API pages come from the docstrings."""

project = "fastml"
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 4
default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"
napoleon_use_ivar = True


def _skip_sklearn(app, what, name, member, skip, options):
    """The methods that scikit-learn adds are in its own manual."""
    return skip or str(getattr(member, "__module__", "")).startswith("sklearn")


def setup(app):
    app.connect("autodoc-skip-member", _skip_sklearn)

"""The class of every figure."""

import io

from fastml._core.extras import extra

with extra("plot"):
    from matplotlib.figure import Figure


class Picture(Figure):
    """A figure that shows once in a notebook, whether or not pyplot knows of it."""

    def _ipython_display_(self) -> None:
        from IPython.display import Image, display
        from matplotlib import pyplot

        png = io.BytesIO()
        self.savefig(png, format="png", dpi=100)
        display(Image(png.getvalue()))
        pyplot.close(self)  # or the end of the cell would show it again

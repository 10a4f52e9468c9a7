"""The look that all plots share."""

from contextlib import AbstractContextManager
from io import BytesIO
from typing import cast

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

BLUE, ORANGE, GREY, INK = "#1f63b5", "#d9660b", "#8a94a0", "#1c2530"
_STYLE = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.titley": 1,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebef",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.2,
}


def house_style() -> AbstractContextManager[None]:
    """The user's own settings, such as usetex, could break a plot; they are back in force afterwards."""
    return style.context(["default", _STYLE])


def new_axes(x_label: str, y_label: str, percent: str = "") -> Axes:
    # Margins, labels and the title have fixed places. Matplotlib would otherwise measure all text several times.
    axes = Figure(figsize=(4.8, 3.5)).add_axes((0.15, 0.14, 0.81, 0.76))
    axes.set(xlabel=x_label, ylabel=y_label)
    for name, axis, place in (("x", axes.xaxis, (0.5, -0.1)), ("y", axes.yaxis, (-0.145, 0.5))):
        axis.set_label_coords(*place)
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        if name in percent:
            axis.set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:.3g}%"))
    return axes


def with_legend(axes: Axes) -> Figure:
    axes.legend(loc="lower left", bbox_to_anchor=(-0.02, 1), ncols=3)
    return cast(Figure, axes.figure)


def png(figure: Figure) -> bytes:
    with house_style():
        figure.savefig(file := BytesIO(), format="png", dpi=150, pil_kwargs={"compress_level": 3})
    return file.getvalue()

"""One style for every figure, on screen and on paper."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Draw = Callable[["Figure"], object]

PRINT_COLOURS = ("black", "white")

# matplotlib's style is global, so one figure is drawn at a time.
_drawing = threading.Lock()


@contextmanager
def styled_figure(
    inches: tuple[float, float], dpi: float, colours: tuple[str, str] = PRINT_COLOURS
) -> Iterator["Figure"]:
    """An empty figure in these ink and paper colours. Draw and save it inside the block."""
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    ink, paper = colours
    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    style: Any = {
        **dict.fromkeys(inked, ink),
        **dict.fromkeys(("figure.facecolor", "axes.facecolor"), paper),
        "font.size": 8,
        "axes.titlesize": 8,
        "legend.frameon": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "nodepredict",
    }
    with _drawing, matplotlib.rc_context(style):
        figure = Figure(inches, dpi, layout="constrained")
        FigureCanvasAgg(figure)
        yield figure


def printed(draw: Draw, inches: tuple[float, float], *formats: str) -> dict[str, bytes]:
    """A figure, black on white, as the content of a file in each format, such as svg or png."""
    files = {}
    with styled_figure(inches, 200) as figure:
        draw(figure)
        for kind in formats:
            content = BytesIO()
            figure.savefig(content, format=kind, metadata={"Date": None} if kind == "svg" else None)
            figure.set_layout_engine("none")
            files[kind] = content.getvalue()
    return files

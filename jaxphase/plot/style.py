"""What all figures share: colours, markers, and legends that show any text."""

from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's colours, with markers that differ as well, for the colour-blind.
BLACK, BLUE, ORANGE, GREEN = "#000000", "#0072B2", "#D55E00", "#009E73"
PINK, SKY, GREY = "#CC79A7", "#56B4E9", "#999999"
MARKS: list[dict] = [
    {"color": colour, "marker": marker, "fillstyle": "none", "linestyle": "none", "markersize": 5}
    for colour, marker in zip((BLUE, ORANGE, GREEN, PINK, SKY), "ox^s+", strict=True)
]
_SHOWN = "\N{ZERO WIDTH SPACE}"


def legend(ax: Axes, **options: Any) -> None:
    for text in ax.legend(frameon=False, **options).get_texts():
        text.set_text(text.get_text().removeprefix(_SHOWN))


def entry(name: object) -> str:
    """A label for `legend`, even if it begins with the underscore that would hide it."""
    return _SHOWN + plain(name)


def plain(text: object) -> str:
    """Users' text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")

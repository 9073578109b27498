"""Users' text in a figure: it stays text, and it fits."""

from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from bulkit.pl._theme import SMALL_FONT, inches, is_own, make_room, root_figure

_LONGEST = 30
_SMALLEST_FONT = 5.5
_LINE_SPACING = 1.15
_LETTER_WIDTH = 0.62  # of the font size, on average


def literal(text: object, longest: int = 60) -> str:
    """Make one line that matplotlib draws as it stands, even ``$x$``, and cut its middle if it is too long."""
    return fitted([text], longest)[0]


def fitted(names: Iterable[object], longest: int = _LONGEST) -> list[str]:
    """Make each name :func:`literal`, cutting so that names that differ still differ."""
    lines = [" ".join(str(name).split()) for name in names]
    cut = [_without_middle(line, longest) for line in lines]
    if len(set(cut)) < len(set(lines)):
        cut = _around_differences(lines, cut, longest)
    return [line.replace("$", r"\$") for line in cut]


def _without_middle(line: str, longest: int) -> str:
    half = longest // 2
    return line if len(line) <= longest else f"{line[:half]}…{line[half + 1 - longest :]}"


def _around_differences(lines: list[str], cut: list[str], longest: int) -> list[str]:
    alike: dict[str, set[str]] = {}
    for line, short in zip(lines, cut, strict=True):
        alike.setdefault(short, set()).add(line)
    shown = {}
    for short, twins in alike.items():
        start = max(0, len(commonprefix(list(twins))) - longest // 3)  # noqa: RUF071 (not paths)
        windows = {line: f"…{line[start : start + longest - 2]}…" for line in twins}
        for line in twins:
            shown[line] = short if len(twins) == 1 else windows[line]
    # Where even that fails, a long name is better than a wrong one.
    return [shown[line] for line in lines] if len(set(shown.values())) == len(shown) else lines


def set_title(ax: Axes, title: str) -> None:
    """Give the axes a title that is already :func:`literal`. The layout ignores its width, so make room for it."""
    # Left to place a title itself, matplotlib measures the whole y axis again on every draw.
    width = ax.set_title(title, y=1 if is_own(ax) else None).get_window_extent().width / root_figure(ax).dpi
    make_room(ax, width=max(0.0, width + 0.25 - inches(ax)[0]))


def text_inches(labels: Sequence[str], size: float = SMALL_FONT) -> float:
    """Estimate the width of the longest label."""
    return max(map(len, labels), default=0) * size * _LETTER_WIDTH / 72


def font_that_fits(count: int, length: float) -> float | None:
    """Give the font size at which ``count`` lines fit into ``length`` inches; ``None`` if it could not be read."""
    size = min(SMALL_FONT, 72 * length / max(count, 1) / _LINE_SPACING)
    return size if size >= _SMALLEST_FONT else None


def name_ticks(ax: Axes, names: Iterable[object], axis: Literal["x", "y"] = "x") -> bool:
    """Name the positions 0, 1, 2 and so on, turning the names if need be. Tell whether they could be shown."""
    labels = fitted(names)
    ticks, length = (ax.xaxis, inches(ax)[0]) if axis == "x" else (ax.yaxis, inches(ax)[1])
    size = font_that_fits(len(labels), length)
    if size is None:
        ticks.set_ticks([])
        return False
    ticks.set_ticks(np.arange(len(labels)), labels)
    ticks.set_tick_params(labelsize=size, length=0)
    needed, spacing = text_inches(labels, size), length / len(labels)
    if axis == "y":
        make_room(ax, width=max(0.0, needed - 0.4))
    elif needed > 0.95 * spacing:
        slanted = spacing > 0.2 and needed < 1.0
        style = {"rotation": 45 if slanted else 90, "ha": "right", "va": "top" if slanted else "center"}
        for label in ticks.get_ticklabels():
            label.set(rotation_mode="anchor", **style)
        make_room(ax, height=needed * (0.7 if slanted else 0.9))
    return True

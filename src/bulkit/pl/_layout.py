"""Figures that keep their text in view. One of a single panel fits its margins as it is drawn.

Matplotlib's constrained layout measures everything twice, and makes ``savefig`` draw twice. That is over half of
a simple plot's time, and one panel needs neither.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

COLOR_BAR = "bulkit colour bar"  # the label of such axes

_PAD_INCHES = 0.05
_SETTLED = 0.25  # After a larger change in size, a label may stand out past the end of its axis.


class RoundTicks(MaxNLocator):
    """A few round ticks, all in view: matplotlib also builds those beyond the ends, and ticks are costly."""

    def __init__(self, *, integer: bool = False) -> None:
        super().__init__(6, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=2 if integer else 3)

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        slack = 1e-10 * abs(vmax - vmin)
        low, high = min(vmin, vmax) - slack, max(vmin, vmax) + slack
        return [tick for tick in super().tick_values(vmin, vmax) if low <= tick <= high]


class Panel(Axes):
    """Axes that move their title only if something is in its way: matplotlib measures the whole y axis to find out."""

    def _update_title_position(self, renderer: RendererBase) -> None:
        if (
            self.title.get_position()[1] != 1
            or self.xaxis.majorTicks[0].label2.get_visible()
            or self.xaxis.get_label_position() == "top"
            or self.yaxis.offsetText.get_text()
            or len(self.get_shared_y_axes().get_siblings(self)) > 1  # as by `twiny`
            or any(child.get_label() != COLOR_BAR for child in self.child_axes)
        ):
            super()._update_title_position(renderer)  # type: ignore[misc]


class FixedFigure(Figure):
    """Has its parts at set places, and grows upwards to take a heading."""

    _headroom = 0.0  # inches

    def suptitle(self, t: str, **options: Any) -> Text:
        """Add a heading above everything else, unless ``y`` places it."""
        heading = super().suptitle(t, **{"wrap": True, **options})
        if options.get("y") is None:
            needed = (
                heading.get_window_extent().height / self.dpi + (1 - heading.get_position()[1]) * self.get_figheight()
            )
            self._grow(needed - self._headroom)
            self._headroom = needed
        return heading

    def _grow(self, inches: float) -> None:
        places = [ax.bbox.frozen() for ax in self.axes]
        anchors = [legend.get_bbox_to_anchor().frozen() for legend in self.legends]
        self.set_figheight(self.get_figheight() + inches)
        to_shares = self.transFigure.inverted()
        for ax, place in zip(self.axes, places, strict=True):
            ax.set_position(place.transformed(to_shares))
            ax.set_in_layout(True)  # or a tight `savefig` would crop it away
        for legend, anchor in zip(self.legends, anchors, strict=True):
            legend.set_bbox_to_anchor(anchor.transformed(to_shares))


class PanelFigure(Figure):
    """Keeps its panel's labels, title and legend in view, also those that the user adds later."""

    def colorbar(self, *arguments: Any, use_gridspec: bool = False, **options: Any) -> Colorbar:
        """Add a colour bar in the way that the constrained layout can place."""
        return super().colorbar(*arguments, use_gridspec=use_gridspec, **options)  # type: ignore[misc]

    def draw(self, renderer: RendererBase) -> None:
        # A tight `savefig` pins the axes with a locator while it crops the figure.
        if self.get_layout_engine() is None and self.axes and self.axes[0].get_axes_locator() is None:
            self._arrange(renderer)
            # Where lines break depends on the margins, and the margins on the number of lines.
            for _ in range(2 if self._wrap_long_text(renderer) else 0):
                self._arrange(renderer)
        super().draw(renderer)

    def _arrange(self, renderer: RendererBase) -> None:
        if len(self.axes) > 1 or self.texts or self.legends:
            ConstrainedLayoutEngine().execute(self)
        elif (ax := self.axes[0]).get_in_layout():
            n_ticks = len(ax.get_xticks())  # Names come and go with the width.
            if self._fit(ax, renderer) > _SETTLED or len(ax.get_xticks()) != n_ticks:
                self._fit(ax, renderer)

    def _wrap_long_text(self, renderer: RendererBase) -> bool:
        """Break the titles and labels that run off the figure into lines, and tell whether any is broken."""
        texts = [text for text in (*self.texts, *chain(*map(_titles_and_labels, self.axes))) if text.get_text()]
        for text in texts:
            box, along = text.get_window_extent(renderer), int(text.get_rotation() == 90)
            if box.min[along] < 0 or box.max[along] > self.bbox.max[along]:
                text.set_wrap(True)
        return any(text.get_wrap() for text in texts)

    def _fit(self, ax: Axes, renderer: RendererBase) -> float:
        """Give the axes all the room that their surroundings leave, and tell by what share their size changed."""
        if (outer := ax.get_tightbbox(renderer, for_layout_only=True)) is None:
            return 0.0
        inner, pad = ax.bbox.frozen(), _PAD_INCHES * self.dpi
        low = np.subtract(inner.min, outer.min) + pad
        size = self.bbox.size - low - (np.subtract(outer.max, inner.max) + pad)
        if (size <= 0).any():
            return 0.0
        ax.set_position((*low / self.bbox.size, *size / self.bbox.size))
        ax.set_in_layout(True)  # `set_position` takes it for the user's own choice
        return float(np.abs(size / inner.size - 1).max())


def _titles_and_labels(ax: Axes) -> list[Text]:
    notes = set(ax.texts)
    titles = [child for child in ax.get_children() if isinstance(child, Text) and child not in notes]
    return [*titles, ax.xaxis.label, ax.yaxis.label]

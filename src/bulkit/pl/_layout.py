"""A figure of one panel that fits its margins as it is drawn.

Matplotlib's constrained layout measures everything twice, and makes ``savefig`` draw twice. That is over half of
a simple plot's time, and one panel needs neither.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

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


class PanelFigure(Figure):
    """Keeps its panel's labels, title and legend in view, also those that the user adds later."""

    def colorbar(self, *arguments: Any, use_gridspec: bool = False, **options: Any) -> Colorbar:
        """Add a colour bar in the way that the constrained layout can place."""
        return super().colorbar(*arguments, use_gridspec=use_gridspec, **options)  # type: ignore[misc]

    def draw(self, renderer: RendererBase) -> None:
        # A tight `savefig` pins the axes with a locator while it crops the figure.
        if self.get_layout_engine() is None and self.axes and self.axes[0].get_axes_locator() is None:
            if len(self.axes) > 1 or self.texts or self.legends:
                ConstrainedLayoutEngine().execute(self)
            elif self.axes[0].get_in_layout() and self._fit(self.axes[0], renderer) > _SETTLED:
                self._fit(self.axes[0], renderer)
        super().draw(renderer)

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

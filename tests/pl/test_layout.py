"""A figure of our own keeps everything in view, whatever the user does to it afterwards."""

import io
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pl import drawn

import bulkit as bk
from bulkit.pl._layout import RoundTicks

CHANGES = {
    "title": lambda ax: ax.set_title("Two\nlines", size=16),
    "labels": lambda ax: (ax.set_ylabel("Three\nmore\nlines"), ax.tick_params(labelsize=14)),
    "smaller": lambda ax: ax.figure.set_size_inches(3.4, 2.2),
    "finer": lambda ax: ax.figure.set_dpi(300),
    "aspect": lambda ax: ax.set_aspect("equal"),
    "heading": lambda ax: ax.figure.suptitle("A heading\nof two lines", size=14),
    "colour bar": lambda ax: ax.figure.colorbar(plt.cm.ScalarMappable(), ax=ax, location="bottom", label="Bar"),
    "twin": lambda ax: ax.twiny().set_xlabel("Above"),
    "engine": lambda ax: ax.figure.set_layout_engine("constrained"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_later_changes_stay_in_view(study, change, monkeypatch):
    ax = bk.pl.pca(study, color="condition")
    ax.figure.canvas.draw()
    CHANGES[change](ax)
    drawn.assert_legible(ax, monkeypatch)


def test_the_margins_are_narrow_and_stay_the_same(study):
    ax = bk.pl.pca(study, color="condition")
    ax.figure.canvas.draw()
    first = ax.get_position().extents
    np.testing.assert_allclose(ax.figure.get_tightbbox().size, ax.figure.get_size_inches() - 0.1, atol=0.02)
    for form in ("png", "pdf", "svg"):
        ax.figure.savefig(io.BytesIO(), format=form, dpi=90, bbox_inches="tight")
    for figure in (ax.figure, pickle.loads(pickle.dumps(ax.figure))):
        figure.canvas.draw()
        np.testing.assert_allclose(figure.axes[0].get_position().extents, first, atol=0.003)


def test_a_position_of_the_users_own_is_kept(study):
    ax = bk.pl.scree(study)
    ax.set_position((0.3, 0.3, 0.4, 0.4))
    ax.figure.canvas.draw()
    np.testing.assert_allclose(ax.get_position().bounds, (0.3, 0.3, 0.4, 0.4))


@pytest.mark.parametrize(("low", "high", "ticks"), [(-3.3, 3.3, [-2, 0, 2]), (0.3, 0, np.arange(7) / 20)])
def test_ticks_are_round_and_in_view(low, high, ticks):
    np.testing.assert_allclose(RoundTicks().tick_values(low, high), ticks)

"""Plots of single genes, and of the genes' fold differences."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from bulkit import get
from bulkit._core import access, blocks
from bulkit._core.slots import Slot
from bulkit._core.symbols import gene_labels, named_gene
from bulkit._core.types import Floats, Integers
from bulkit._display.groups import Groups, groups
from bulkit._display.values import library_totals, raw_counts, shown_values
from bulkit._provenance import History
from bulkit.get._fold import DOUBLINGS
from bulkit.pl._coloring import coloring, is_crowded, sample_axis, sample_axis_inches
from bulkit.pl._legend import legend_in_columns
from bulkit.pl._text import literal, name_ticks, set_title, text_inches
from bulkit.pl._theme import (
    ACCENT,
    INK,
    MUTED,
    bars,
    count_ticks,
    inches,
    make_room,
    new_figure,
    panel,
    root_figure,
    themed,
)

_FEWEST_FOR_BOX = 8
_MOST_PARTS, _WIDTH_OF_PARTS = 4, 0.8
_GOLDEN_RATIO = 0.6180339887


@themed()
def counts_vs_cpm(
    adata: AnnData,
    gene: str,
    *,
    color: str | None = None,
    gene_symbols: str | None = None,
    layer: str | None = None,
) -> Figure:
    """Draw one gene's raw counts above its counts per million, to show what depth alone explains.

    The CPM use the library sizes and normalization factors that ``pp.cpm`` used, if it has run.

    Parameters
    ----------
    adata, layer
        A study, and the layer with its counts; by default ``layers["counts"]`` or else ``X``.
    gene, gene_symbols
        A gene's id or symbol, and the column of ``var`` with the symbols, if it is not the usual one.
    color
        A column of ``obs`` that colours and orders the samples.
    """
    samples, position = coloring(adata, color), named_gene(adata, gene, gene_symbols)
    counts = blocks.as_floats(blocks.take_genes(raw_counts(adata, layer).values, np.array([position])))[:, 0]
    sizes = library_totals(adata, layer) * (_norm_factors(adata) if layer is None else 1)
    cpm, order = 1e6 * counts / np.where(sizes > 0, sizes, np.nan), samples.order

    figure = new_figure(sample_axis_inches(len(order)), 4.2)
    top, bottom = figure.subplots(2, sharex=True)
    for ax, values, label in ((top, counts, "Raw counts"), (bottom, cpm, "CPM")):
        samples.amounts(panel(ax), values)
        ax.set_ylabel(label)
    set_title(top, literal(gene_labels(adata, gene_symbols)[position], 40))
    top.tick_params(axis="x", length=0)
    if shown := samples.entries(points=is_crowded(len(order))):
        drawn = legend_in_columns(figure, shown, color, 3.8, loc="outside right upper", borderaxespad=0.5)
        make_room(top, width=drawn.get_window_extent().width / figure.dpi)
    else:
        samples.explain(top)
    sample_axis(bottom, adata.obs_names[order])
    figure.align_ylabels()
    return figure


def _norm_factors(adata: AnnData) -> Floats | float:
    history, slot = History.load(adata), Slot("obs", "norm_factor")
    # A later CPM without factors leaves the column behind.
    last = history.writer_of(Slot("obs", "total_counts")) if history else None
    in_use = history and last is not None and history.writer_of(slot) == last and slot.exists(adata)
    return np.asarray(slot.read(adata), dtype=float) if in_use else 1.0


@themed()
def gene(
    adata: AnnData,
    gene: str,
    groupby: str,
    *,
    color: str | None = None,
    pair: str | None = None,
    log: bool | None = None,
    gene_symbols: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one gene's value in every sample, group by group.

    A line marks each group's median, and from eight samples on a box marks its quartiles. Up to four colours
    with replicates in each group stand side by side, each with its own line.
    Raw counts are shown as CPM, so that depth does not pass for a difference.

    Parameters
    ----------
    adata, layer
        Samples by genes, and the layer to read (``None`` reads ``X``).
    gene, gene_symbols
        A gene's id or symbol, and the column of ``var`` with the symbols, if it is not the usual one.
    groupby, color
        The columns of ``obs`` that group the samples and that colour them; by default the same.
    pair
        The column of ``obs`` with the subjects. A line joins each one's samples from group to group.
    log
        Show log2(x + 1). By default counts and other unlogged values are shown so.
    ax
        The axes to draw on; by default a new figure's.
    """
    access.require_anndata(adata)
    position = named_gene(adata, gene, gene_symbols)
    found, samples = groups(adata, groupby), coloring(adata, color or groupby, grouped=color in {None, groupby})
    subjects = None if pair is None else pd.factorize(access.column(adata, pair))[0]
    column = np.array([position])
    shown = shown_values(adata, layer, log, per_million=True, only=column)
    values = shown.of_genes(column)[:, 0]

    ax = panel(ax, float(np.clip(1.2 + 0.6 * len(found.labels), 2.6, 7.6)), 3.0)
    parts = _parts(found.codes, samples.groups if pair is None else None)
    width = 1 if not parts.any() else _WIDTH_OF_PARTS / (parts.max() + 1)
    x, known = found.codes + width * (parts - parts.max() / 2), ~np.isnan(values)
    for middle, members in [(place, known & (x == place)) for place in np.unique(x[known])]:
        x[members] += _side_steps(values[members]) * (width if pair is None else 0.3)
        _summarize(ax, middle, width, values[members])
    if subjects is not None:
        _join_subjects(ax, pd.DataFrame({"subject": subjects, "group": found.codes, "x": x, "y": values}).dropna())
    samples.scatter(ax, x, values)
    ax.set(xlim=(-0.6, len(found.labels) - 0.4), xlabel=literal(groupby, 30), ylabel=shown.label)
    set_title(ax, literal(gene_labels(adata, gene_symbols)[position], 28))
    if samples.column != groupby:
        samples.explain(ax, points=True)
    name_ticks(ax, found.labels)
    return ax


def _parts(codes: Integers, colors: Groups | None) -> Integers:
    """Give each sample's place within its group: that of its colour, if colours split the groups into replicates."""
    if colors is not None and len(colors.labels) <= _MOST_PARTS:
        cells, sizes = np.unique([codes, colors.codes], axis=1, return_counts=True)
        if sizes.min() > 1 and cells.shape[1] > len(np.unique(codes)):
            return colors.codes
    return np.zeros_like(codes)


def _join_subjects(ax: Axes, points: pd.DataFrame) -> None:
    """Draw a line for each subject, through the mean of its samples in each group."""
    means = points[points["subject"] >= 0].groupby(["subject", "group"]).mean()
    lines = [own.to_numpy() for _, own in means.groupby("subject")]
    ax.add_collection(LineCollection(lines, colors=MUTED, linewidths=0.7, zorder=0.5))


def _side_steps(values: Floats) -> Floats:
    """Spread points sideways without chance, so that neighbours in value land far apart."""
    ranks = np.argsort(np.argsort(values, kind="stable"))
    steps = ranks * _GOLDEN_RATIO % 1
    return np.asarray(0.5 * (steps - steps.max() / 2))


def _summarize(ax: Axes, x: float, width: float, values: Floats) -> None:
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    left, right = x - 0.34 * width, x + 0.34 * width
    ax.plot([left, right], [median, median], color=INK, linewidth=1.4, solid_capstyle="butt", zorder=4)
    if len(values) >= _FEWEST_FOR_BOX:
        ax.plot([left, right, right, left, left], [lower, lower, upper, upper, lower], color=INK, lw=0.6, zorder=4)


@themed()
def fold_ranges(
    adata: AnnData, *, edges: Sequence[float] = DOUBLINGS, key: str = "fold_difference", ax: Axes | None = None
) -> Axes:
    """Draw how many genes fall in each range of fold difference.

    Parameters
    ----------
    adata, key
        A study, and the ``key_added`` of :func:`bulkit.tl.fold_difference`.
    edges
        Where the ranges meet, in rising order. A range includes its upper edge.
    ax
        The axes to draw on; by default a new figure's.
    """
    counts = get.fold_ranges(adata, edges=edges, key=key)["n_genes"]
    ax = panel(ax, float(np.clip(0.9 + 0.4 * len(counts), 3, 7.6)), 2.9)
    bars(ax, np.arange(len(counts)), counts, ACCENT)
    if inches(ax)[0] / len(counts) > text_inches([f"{counts.max():,}"], 7):
        above = offset_copy(ax.transData, root_figure(ax), y=2, units="points")
        for place, count in enumerate(counts):
            ax.text(place, count, f"{count:,}", transform=above, ha="center", size=7, in_layout=False)
    ax.margins(x=0.02, y=0.1)
    ax.set(xlabel="Fold difference (largest / smallest value)", ylabel="Number of genes")
    count_ticks(ax)
    name_ticks(ax, counts.index)
    return ax

"""``bulkit explore``."""

from pathlib import Path
from typing import Any

import click

from bulkit.cli._preparing import floor_option, normalize_option
from bulkit.cli._reading import Reading, reading_options
from bulkit.cli.rank import TESTS

_METRICS = ["euclidean", "maximum", "manhattan", "canberra", "binary", "correlation"]
_LINKAGES = ["complete", "average", "single", "ward.D", "ward.D2", "mcquitty", "median", "centroid"]
_SHARE = click.FloatRange(0, 1)


@click.command("explore")
@click.argument("table", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="The folder for the results."
)
@click.option("--group", metavar="COLUMN", help="The sheet's column of conditions. Genes are ranked by it.")
@click.option(
    "--reference", metavar="LABEL", help="The group to compare with, or 'rest'. Default: one named like a control."
)
@click.option(
    "--covariate", metavar="COLUMN", multiple=True, help="A batch, donor or such to adjust the ranking for. Repeatable."
)
@click.option("--test", type=click.Choice(TESTS), help="How to rank. Default: voom for counts, else the moderated t.")
@click.option("--rank/--no-rank", default=True, help="Whether to rank genes by --group.")
@click.option(
    "--gene-sets", type=click.Path(path_type=Path), metavar="FILE", help="A GMT file to test the changed genes against."
)
@click.option(
    "--gene-symbols", metavar="COLUMN", help="The table's column of gene symbols. Default: one named like it."
)
@normalize_option
@floor_option
@click.option("--ceiling", type=float, metavar="X", help="Lower higher values to this.")
@click.option("--log/--no-log", default=True, help="Whether to take log2 of unlogged values.")
@click.option(
    "--pseudocount", type=click.FloatRange(0), metavar="X", help="Added before the log. Default: 1 where values near 0."
)
@click.option(
    "--max-missing", type=_SHARE, metavar="SHARE", help="Drop genes with more gaps, and impute the rest. Default: 0.2."
)
@click.option(
    "--remove-batch", metavar="COLUMN", help="Take this batch out of the PCA and the tree; the ranking adjusts for it."
)
@click.option(
    "--variable-by",
    type=click.Choice(["variance", "iqr", "mad"]),
    default="variance",
    show_default=True,
    help="The measure of a gene's spread.",
)
@click.option(
    "--variable-quantile",
    type=_SHARE,
    metavar="SHARE",
    help="Use genes from this quantile of spread up. Default: 0.75.",
)
@click.option(
    "--top-genes", type=click.IntRange(1), metavar="N", help="Use this many of the most variable genes instead."
)
@click.option("--scale-genes", is_flag=True, help="Scale each gene to unit variance for the PCA.")
@click.option(
    "--components", type=click.IntRange(1), metavar="N", help="How many components to keep. Default: up to 50."
)
@click.option(
    "--metric", type=click.Choice(_METRICS), default="euclidean", show_default=True, help="The tree's distance."
)
@click.option(
    "--linkage", type=click.Choice(_LINKAGES), default="complete", show_default=True, help="The tree's linkage."
)
@click.option("--clusters", type=click.IntRange(1), metavar="K", help="Cut the tree into this many clusters.")
@click.option("--title", metavar="TEXT", help="The report's heading. Default: the table's file name.")
@click.option("--verify", is_flag=True, help="Redo it all in R, and exit with 1 unless R confirms it.")
@click.option("--scheduler", metavar="ADDRESS", help="Stream a .zarr or .h5ad study on this Dask scheduler.")
@reading_options
def command(
    table: tuple[Path, ...],
    out: Path,
    reading: Reading,
    title: str | None,
    verify: bool,
    scheduler: str | None,
    **flags: Any,
) -> None:
    """Check, cluster and compare a study's samples, and write a report.

    TABLE is anything that bulkit reads. The steps follow from the values, and each choice is stated. --out gets
    report.html, analysis.h5ad, the tables as CSV, and analysis.R with its input. Files there that bulkit did not
    write are never replaced.

    \b
    Examples:
      bulkit explore counts.csv --samples samples.csv --group condition --out results
      bulkit explore counts.csv --samples samples.csv --group dex --covariate donor --out paired
      bulkit explore intensities.tsv --scale linear --floor 20 --normalize quantile --out arrays
      bulkit explore counts.zarr --group tissue --scheduler tcp://127.0.0.1:8786 --out large
    """
    if verify and scheduler:
        msg = "--verify needs the study in memory, so it does not go with --scheduler."
        raise click.UsageError(msg)
    from bulkit.cli._exploring import explore
    from bulkit.cli._recipe import Flags

    explore(table, reading, Flags(**flags), out, title=title, verify=verify, scheduler=scheduler)

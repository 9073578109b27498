"""``bulkit convert``."""

from importlib.util import find_spec
from pathlib import Path

import click

import bulkit as bk
from bulkit.cli._flags import Command
from bulkit.cli._options import keep_stale_option
from bulkit.cli._reading import Reading, read_input, reading_options


@click.command("convert", cls=Command)
@click.argument("sources", nargs=-1, required=True, metavar="IN...", type=click.Path(path_type=Path))
@click.argument("target", metavar="OUT", type=click.Path(path_type=Path))
@click.option("--layer", metavar="NAME", help="The layer that a table gets in place of X, such as counts.")
@keep_stale_option
@reading_options
def command(sources: tuple[Path, ...], target: Path, layer: str | None, keep_stale: bool, reading: Reading) -> None:
    """Save a study in another format.

    IN is anything that bulkit reads. The suffix of OUT chooses the format: .h5ad, .zarr, .rds (needs R),
    .xlsx, .csv, .tsv or .gct. A text table that is too large for memory streams into .zarr.

    \b
    Examples:
      bulkit convert counts.csv study.h5ad --samples samples.csv
      bulkit convert results/analysis.h5ad counts.csv --layer counts
      bulkit convert compendium.tsv.gz compendium.zarr
    """
    from bulkit._write import WHOLE_STUDY, writable_format

    suffix = writable_format(target, layer)
    inputs = [*sources, *(value for value in reading.values() if isinstance(value, Path))]
    if target.exists() and any(path.exists() and path.samefile(target) for path in inputs):
        msg = f"{str(target)!r} is also an input, and would be replaced. Choose another name for OUT."
        raise bk.InputError(msg)
    if suffix == ".zarr":
        from bulkit.io.streaming import stream_to_zarr

        shape = stream_to_zarr(sources[0] if len(sources) == 1 else sources, target, keep_stale=keep_stale, **reading)
    else:
        streams = suffix in WHOLE_STUDY and sources[0].suffix.lower() in WHOLE_STUDY and find_spec("dask") is not None
        adata = read_input(sources, reading, lazy=streams)
        bk.write(adata, target, layer=layer, keep_stale=keep_stale)
        shape = adata.shape
    click.echo(f"Wrote {shape[0]:,} samples and {shape[1]:,} genes to {target}.")

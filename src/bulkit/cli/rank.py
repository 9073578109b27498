"""``bulkit rank``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import bulkit as bk
from bulkit._core.errors import InputError
from bulkit.cli._reading import Reading, read_input, reading_options

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

TESTS = ["auto", "voom", "moderated", "welch", "student", "wilcoxon", "s2n", "svm_rfe"]
_LEVEL = 0.05


@click.command("rank")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--group", required=True, metavar="COLUMN", help="The sheet's column with the groups to compare.")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A .csv, .tsv or .xlsx.")
@click.option("--reference", default="rest", metavar="LABEL", help="Compare with this group. Default: all others.")
@click.option("--method", "--test", type=click.Choice(TESTS), default="auto", help="Default: voom or the moderated t.")
@click.option("--covariate", metavar="COLUMN", multiple=True, help="A column to adjust for. Repeatable.")
@click.option("--block", metavar="COLUMN", multiple=True, help="A covariate of labels, such as patients or batches.")
@click.option("--numeric", metavar="COLUMN", multiple=True, help="A covariate that is a quantity, such as age.")
@click.option("--permutations", type=click.IntRange(0), default=0, metavar="N", help="Permutation p-values and max-T.")
@click.option("--shortlist", type=click.IntRange(1), metavar="N", help="Start SVM-RFE from the N best genes by t.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Write only each group's first N genes.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The seed of the permutations.")
@reading_options
def command(
    *,
    inputs: tuple[Path, ...],
    group: str,
    out: Path,
    reference: str,
    method: str,
    covariate: tuple[str, ...],
    block: tuple[str, ...],
    numeric: tuple[str, ...],
    permutations: int,
    shortlist: int | None,
    top: int | None,
    seed: int,
    reading: Reading,
) -> None:
    """Rank the genes that differ between groups, and write them as a table.

    The smallest p-values come first or, for s2n and svm_rfe, the highest scores. A positive log2fc means higher
    in the group than in its reference. For a method other than voom, counts are filtered and made log2 CPM with TMM.

    \b
    Examples:
      bulkit rank counts.csv --samples samples.csv --group condition --reference control --out genes.xlsx
      bulkit rank counts.csv --samples samples.csv --group tissue --block patient --out paired.csv
    """
    from bulkit.get._ranking import ranked_groups

    _require_usable_output(out, [*inputs, *(value for value in reading.values() if isinstance(value, Path))])
    adata = read_input(inputs, reading)
    _declare_covariates(adata, block, numeric)
    if method not in {"auto", "voom"} and bk.get.scale(adata) == "counts":
        bk.pp.filter_by_expression(adata, group)
        bk.pp.cpm(adata, factors="tmm")
        bk.pp.log2(adata)
    bk.tl.rank_genes(
        adata,
        group,
        method=method,
        reference=reference,
        covariates=[*covariate, *block, *numeric],
        permutations=permutations,
        shortlist=shortlist,
        rng=seed,
    )
    tables = {label: _table(adata, label) for label in ranked_groups(adata)}
    _write({label: table.iloc[:top] for label, table in tables.items()}, out)
    for table in tables.values():
        click.echo(_summary(table))
    click.echo(f"Wrote {out}")


def _require_usable_output(out: Path, inputs: list[Path]) -> None:
    from bulkit.io.writing.tables import SEPARATORS, format_of

    if out.suffix.lower() != ".xlsx" and format_of(out) not in SEPARATORS:
        msg = f"--out names the table's file, so end it with .csv, .tsv or .xlsx; {str(out)!r} has none of them."
        raise InputError(msg)
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        msg = f"{str(out)!r} is one of the inputs. Choose another --out."
        raise InputError(msg)


def _declare_covariates(adata: "AnnData", blocks: tuple[str, ...], quantities: tuple[str, ...]) -> None:
    from bulkit._core.access import column

    for name in blocks:
        adata.obs[name] = column(adata, name).astype("category")
    for name in quantities:
        values = column(adata, name)
        try:
            adata.obs[name] = values.astype(float)
        except (TypeError, ValueError) as error:
            msg = f"--numeric {name}: the column holds more than numbers ({error})."
            raise InputError(msg) from error


def _table(adata: "AnnData", label: str) -> "pd.DataFrame":
    """Give a group's ranking with the genes' annotation in text, such as symbols, next to the ids."""
    import numpy as np

    described = [name for name, column in adata.var.items() if column.dtype.kind not in "biuf"]
    table = bk.get.ranking(adata, label, labels=described)
    facts, n_results = dict(table.attrs), table.shape[1] - len(described)
    results, annotation = table.iloc[:, :n_results], table.iloc[:, n_results:]
    # Equal p-values are common in exact tests. By signed score, --top would keep only the genes that go up.
    strength = results["score"] if results["pvalue"].isna().all() else results["score"].abs()
    order = np.lexsort((-strength, results["pvalue"]))
    taken = {*results.columns, "group", "reference", table.index.name}
    table = annotation.rename(columns=lambda name: f"{name}_original" if name in taken else name)
    table = table.assign(group=label, reference=facts["reference"])
    for name, column in results.items():
        table[name] = column.to_numpy()
    table.attrs.update(facts)
    return table.iloc[order]


def _write(tables: dict[str, "pd.DataFrame"], out: Path) -> None:
    import pandas as pd

    from bulkit.io.writing.tables import write_table
    from bulkit.io.writing.workbooks import write_workbook

    if out.suffix.lower() == ".xlsx":
        write_workbook(tables, out)
    else:
        write_table(pd.concat(tables.values()), out)


def _summary(table: "pd.DataFrame") -> str:
    facts, scored = table.attrs, table["score"].notna().sum()
    line = f"{facts['group']} against {facts['reference']}: {scored:,} genes ranked by {facts['method']}"
    if table["padj"].isna().all():
        return line
    found = table["score"].to_numpy()[table["padj"] < _LEVEL]
    return f"{line}; {(found > 0).sum():,} up and {(found < 0).sum():,} down at padj < {_LEVEL} ({facts['adjustment']})"

"""One run of ``explore`` or ``demo``, from the input files to the folder of results."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click
import pandas as pd

import bulkit as bk
from bulkit._core.progress import progress
from bulkit._report.code import call
from bulkit._report.page import Origin, write_page
from bulkit._report.parts import Finding
from bulkit._report.study import Study, symbol_column
from bulkit.cli._explore_recipe import ExploreRecipe
from bulkit.cli._output import output_folder, safe_names
from bulkit.cli._reading import Reading, read_input
from bulkit.cli._recipe import Flags, Recipe
from bulkit.get._ranking import ranked_groups
from bulkit.io.writing.tables import write_table

if TYPE_CHECKING:
    from bulkit.r._verification import Verification

_REPORT = "report.html"
_CONNECT_SECONDS = 10


def explore(
    paths: Sequence[Path],
    reading: Reading,
    flags: Flags,
    out: Path,
    *,
    title: str | None = None,
    verify: bool = False,
    scheduler: str | None = None,
) -> None:
    """Analyse a study, write the results and print the findings. Exits with 1 if R was asked and does not confirm."""
    saved = "analysis.zarr" if scheduler else "analysis.h5ad"
    with ExitStack() as stack:
        draft = stack.enter_context(output_folder(out, "explore", expected=[saved, _REPORT], inputs=paths))
        if verify:
            from bulkit.r._session import start_r

            start_r()
        if scheduler:
            stack.enter_context(_connected(scheduler))
        adata = read_input(paths, reading, lazy=scheduler is not None)
        first_step = len(bk.get.history(adata))
        recipe = ExploreRecipe(adata, flags)
        stages = recipe.stages()
        advance = stack.enter_context(progress("Exploring", len(stages) + 3))
        for stage in stages:
            stage()
            advance()
        verification: Verification | None = bk.r.verify(adata) if verify else None
        advance()
        bk.write(adata, draft / saved)
        if not recipe.lazy:
            bk.r.script(adata, draft)
        for name, table in _tables(recipe, first_step):
            write_table(table, draft / name)
        advance()
        code = "\n".join([_reading_code(paths, reading, lazy=recipe.lazy), *recipe.sheet_edits])
        origin = Origin(code, first_step, recipe.supplied, recipe.choices)
        study = Study(adata, recipe.group, flags.gene_symbols)
        heading = title or paths[0].resolve().name
        findings = write_page(study, draft / _REPORT, title=heading, verification=verification, origin=origin)
    print_findings(findings, verification, out / _REPORT)


def print_findings(findings: Sequence[Finding], verification: "Verification | None", report: Path) -> None:
    """Print each finding's sentence and where the report is. Exits with 1 if R was asked and does not confirm."""
    for finding in findings:
        if not finding.folded:
            sentence = "".join(character if character.isprintable() else " " for character in finding.sentence)
            click.secho(f"{'!' if finding.level == 'warn' else '-'} {sentence}", bold=finding.level == "warn")
    if verification is not None:
        click.echo(f"R's verdict: {verification.verdict}.")
    click.echo(f"Report: {click.format_filename(report)}")
    if verification is not None and not verification.ok:
        raise SystemExit(1)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    if find_spec("distributed") is None:
        msg = "--scheduler needs Dask. Install bulkit's `dask` extra (`pip install '.[dask]'` in its folder)."
        raise bk.InputError(msg)
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        msg = (
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Check the address that `dask scheduler` printed."
        )
        raise bk.InputError(msg) from error
    with client:
        yield


def _reading_code(paths: Sequence[Path], reading: Reading, *, lazy: bool) -> str:
    """Write the call of ``read``, with bare file names: a report is shared, and folders tell about its author."""
    names = [path.resolve().name for path in paths]
    given = {key: value.name if isinstance(value, Path) else value for key, value in reading.items()}
    arguments = [repr(names[0] if len(names) == 1 else names), *(f"{key}={value!r}" for key, value in given.items())]
    return call("bk.read", arguments + ["lazy=True"] * lazy, assigned="adata")


def _tables(recipe: Recipe, first_step: int) -> Iterator[tuple[str, pd.DataFrame]]:
    adata, flags = recipe.adata, recipe.flags
    yield "pca_scores.csv", bk.get.pca(adata, labels=list(adata.obs)).rename_axis("sample")
    yield "pca_variance.csv", bk.get.pca_variance(adata).rename_axis("component")
    loadings = bk.get.pca_loadings(adata).rename_axis("gene")
    yield (
        "pca_loadings.csv",
        loadings[adata.var["highly_variable"].to_numpy()] if "highly_variable" in adata.var else loadings,
    )
    ran = set(bk.get.history(adata)["step"].iloc[first_step:])
    if "tl.sample_qc" in ran:
        yield "sample_qc.csv", bk.get.sample_qc(adata).rename_axis("sample")
    if "tl.pc_associations" in ran:
        yield "pc_associations.csv", bk.get.pc_associations(adata).set_index("component")
        if len(confounders := bk.get.confounders(adata)):
            yield "confounders.csv", confounders
    if "tl.hclust" in ran:
        tree = bk.get.hclust(adata)
        merges = {"left": tree["merge"][:, 0], "right": tree["merge"][:, 1], "height": tree["height"]}
        yield "tree.csv", pd.DataFrame(merges, pd.RangeIndex(1, adata.n_obs, name="merge"))
    if "tl.rank_genes" in ran:
        for group, name in safe_names(ranked_groups(adata)).items():
            yield f"ranking_{name}.csv", bk.get.ranking(adata, group, labels=flags.gene_symbols or symbol_column(adata))
    for key in recipe.supplied:
        yield f"{key}.csv", bk.get.enrichment(adata, key=key)

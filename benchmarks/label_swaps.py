"""How often ``tl.sample_qc`` names a swap planted in a real study, and how many other samples it blames.

BULKIT_TEST_DATA=... python benchmarks/label_swaps.py [--trials 50] [--seed 7000]
"""

import argparse
import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import real_data
from qc_quality import PACKAGED, STUDIES, load

import bulkit as bk
from bulkit._report.sections.labels import labels as label_findings
from bulkit._report.study import ReportedStudy

# Beside those of qc_quality: the table, its sample sheet and the column of groups.
MORE = {
    "mammary gland, by stage": (*STUDIES["mammary gland"][:2], "Status"),
    "pasilla": ("pasilla/pasilla_gene_counts.tsv", "pasilla/pasilla_sample_annotation.csv", "condition"),
    "GDS507": ("formats/geo_gds/GDS507.soft.gz", None, "disease state"),
    "Pickrell, by sex": ("formats/r_objects/pickrell.rda", None, "gender"),
}
COUNTS = ["samples swapped", "labels swapped", "all-clear", "others blamed", "blamed without a swap"]


def studies() -> Iterator[tuple[str, AnnData, str]]:
    for name in [*STUDIES, *PACKAGED]:
        yield name, *load(name)[:2]
    for name, (table, sheet, group) in MORE.items():
        yield name, bk.read(real_data() / table, samples=sheet and real_data() / sheet), group
    for path in sorted((real_data() / "biclustering/cancer").iterdir()):
        values = pd.read_csv(path, sep="\t", index_col=0).to_numpy(float).T
        classes = path.read_text().partition("\n")[0].split("\t")[1:][: len(values)]
        yield path.stem, AnnData(values, pd.DataFrame({"class": classes}, map(str, range(len(values))))), "class"


def verdict(values: np.ndarray, sheet: pd.DataFrame, group: str) -> tuple[set[int], bool]:
    """Give the samples blamed, and whether the report gives the labels an all-clear."""
    (finding,) = label_findings(study := ReportedStudy(AnnData(values, sheet), group))
    return set(np.flatnonzero(study.qc["mislabelled"])), finding.level == "good"


def score(adata: AnnData, group: str, seeds: range) -> list[int]:
    """Give the `COUNTS`. Each pair is swapped twice: as whole samples, and in the column of groups alone."""
    values, labels = np.asarray(adata.X, float), adata.obs[group].to_numpy(object)
    clean, named, cleared, others = verdict(values, adata.obs, group)[0], [0, 0], 0, 0
    for seed in seeds:
        random, order = np.random.default_rng(seed), np.arange(adata.n_obs)
        first = random.integers(adata.n_obs)
        pair = [first, random.choice(np.flatnonzero(labels != labels[first]))]
        order[pair] = pair[::-1]
        sheets = adata.obs.iloc[order].set_axis(adata.obs_names), adata.obs.assign(**{group: labels[order]})
        for kind, sheet in enumerate(sheets):
            found, all_clear = verdict(values, sheet, group)
            cleared += all_clear
            named[kind] += found >= set(pair)
            others += len(found - clean - set(pair))
    return [*named, cleared, others, len(clean)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--seed", type=int, default=7000)
    options = parser.parse_args()
    logging.getLogger("bulkit").setLevel("WARNING")
    seeds = range(options.seed, options.seed + options.trials)
    rows = {name: score(adata, group, seeds) for name, adata, group in studies()}
    table = pd.DataFrame(rows, COUNTS).T
    print(pd.concat([table, table.sum().to_frame("all").T]).to_string())


if __name__ == "__main__":
    main()

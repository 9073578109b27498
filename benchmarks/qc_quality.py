"""How often the report names a fault planted in real data, and how often it flags a clean simulation.

BULKIT_TEST_DATA=... python benchmarks/qc_quality.py [--trials 20] [--seed 7000]
python benchmarks/qc_quality.py --growth
"""

import argparse
import logging
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import real_data
from rpy2 import robjects

import bulkit as bk
from bulkit._report.page import findings
from bulkit._report.parts import Finding
from bulkit._report.study import ReportedStudy

# The table, its sample sheet, the column of groups and the scale.
STUDIES = {
    "airway": ("airway/airway_rawcounts.csv", "airway/airway_metadata.csv", "dex", "counts"),
    "mammary gland": ("gse60450/GSE60450_Lactation-GenewiseCounts.txt", "gse60450/targets.txt", "CellType", "counts"),
    "Golub": ("golub/ALL_AML_gr.thr.train.csv", "golub/idclass.train.txt", "Class", "linear"),
    "prostate": ("prostate/GDS2545_108.csv.gz", "prostate/samples.csv", "class", "linear"),
}
# Bioconductor's package, its data set and object, and R code for the groups.
PACKAGED = {
    "ALL": ("ALL", "ALL", "ALL", "substr(BT, 1, 1)"),
    "bladderbatch": ("bladderbatch", "bladderdata", "bladderEset", "cancer"),
}
Random = np.random.Generator
Named = Callable[[list[Finding]], bool]


def explored(adata: AnnData, group: str, scale: str) -> list[Finding]:
    """Give the findings that ask the reader to check something, after the default steps of ``explore``."""
    bk.pp.set_scale(adata, scale)
    bk.explore(adata, group, rank=False)
    return [finding for finding in findings(ReportedStudy(adata, group)) if finding.level == "warn"]


def naming(names: object, *topics: str) -> Named:
    return lambda found: set(names) <= {name for finding in found if finding.topic in topics for name in finding.named}


def decay(adata: AnnData, _: str, random: Random) -> Named:
    """Let each gene of one sample decay at its own rate, by 1.5 halvings on average."""
    sample = random.integers(adata.n_obs)
    left = adata.X[sample] * 2 ** -random.exponential(1.5, adata.n_vars)
    adata.X[sample] = np.rint(left * adata.X[sample].sum() / left.sum())
    return naming(adata.obs_names[[sample]], "Outliers", "Depth", "Values")


def noise(adata: AnnData, _: str, random: Random) -> Named:
    """Add noise with a deviation of one doubling to one sample."""
    sample = random.integers(adata.n_obs)
    adata.X[sample] = np.rint(adata.X[sample] * 2 ** random.normal(0, 1, adata.n_vars))
    return naming(adata.obs_names[[sample]], "Outliers", "Depth", "Values")


def shift_half(adata: AnnData, group: str, random: Random) -> np.ndarray:
    order = random.permutation(adata.n_obs)
    shifted = (adata.obs.iloc[order].groupby(group, observed=True).cumcount() % 2 == 1)[adata.obs_names].to_numpy()
    adata.X[shifted] = np.rint(adata.X[shifted] * 2 ** random.normal(0, 0.5, adata.n_vars))
    return shifted


def batch(adata: AnnData, group: str, random: Random) -> Named:
    """Shift each gene in half of each group, with a deviation of half a doubling, and note the batch in the sheet."""
    adata.obs["prepared"] = np.where(shift_half(adata, group, random), "May", "June")
    return naming(["prepared"], "Batches")


def unrecorded_batch(adata: AnnData, group: str, random: Random) -> Named:
    """Do the same without a note; the samples named must be of one batch."""
    shifted = pd.Series(shift_half(adata, group, random), adata.obs_names)
    return lambda found: any(f.topic == "Hidden structure" and shifted[f.named].nunique() == 1 for f in found)


def load(name: str) -> tuple[AnnData, str, str]:
    if name in PACKAGED:
        package, data, eset, groups = PACKAGED[name]
        code = f"library(Biobase); data({data}, package = '{package}'); {eset}$group <- with(pData({eset}), {groups})"
        adata = bk.r.from_r(robjects.r(f"suppressMessages({{{code}}}); {eset}"))
        return AnnData(2**adata.X, adata.obs.filter(["group", "batch", "sex"])), "group", "linear"
    table, sheet, group, scale = STUDIES[name]
    return bk.read(real_data() / table, samples=real_data() / sheet, scale=scale), group, scale


def hits(study: tuple[AnnData, str, str], plant: Callable[[AnnData, str, Random], Named], seeds: range) -> int:
    real, group, scale = study
    count = 0
    for seed in seeds:
        adata = AnnData(real.X.astype(float), real.obs.copy())
        is_named = plant(adata, group, np.random.default_rng(seed))
        count += is_named(explored(adata, group, scale))
    return count


def false_flags(n_samples: int, changed: float, seeds: range) -> int:
    studies = (bk.datasets.simulate(n_samples, 5000, changed=changed, rng=seed) for seed in seeds)
    return sum(bool(explored(adata, "condition", "counts")) for adata in studies)


def false_flags_in_batches(n_samples: int, seeds: range) -> int:
    """Count the studies in which a sample is blamed for a dominant batch, dealt at random and noted in the sheet."""
    count = 0
    for seed in seeds:
        adata, random = bk.datasets.simulate(n_samples, 5000, rng=seed), np.random.default_rng(seed)
        batches = random.permutation(n_samples) % random.integers(2, 4)
        adata.X = np.rint(adata.X * 2 ** random.normal(0, 0.8, (3, adata.n_vars))[batches])
        adata.obs["batch"] = batches.astype(str)
        count += any(found.topic not in {"Batches", "Design"} for found in explored(adata, "condition", "counts"))
    return count


def print_growth() -> None:
    """Time the check on four times the samples, which make 16 times the pairs."""
    study = bk.datasets.simulate(5000, 20_000, rng=0)
    for step in (16, 4, 1):
        adata, start = study[::step].copy(), time.process_time()
        bk.tl.sample_qc(adata, "condition")
        print(f"{adata.n_obs:,} samples: {time.process_time() - start:.1f} CPU s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=7000)
    parser.add_argument("--growth", action="store_true", help="only time sample_qc, on up to 5,000 samples")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.trials)
    logging.getLogger("bulkit").setLevel("WARNING")
    if options.growth:
        print_growth()
        return

    plants = [decay, noise, batch, unrecorded_batch]
    print(f"| Named, of {len(seeds)} |", *(f"{plant.__name__.replace('_', ' ')} |" for plant in plants))
    print("| --- " * (len(plants) + 1) + "|")
    for name in [*STUDIES, *PACKAGED]:
        study = load(name)
        print(f"| {name} |", *(f"{hits(study, plant, seeds)} |" for plant in plants), flush=True)
    sizes = [6, 8, 12, 24, 100]
    print(f"\n| Any flag, of {len(seeds)} |", *(f"{size} samples |" for size in sizes))
    print("| --- " * (len(sizes) + 1) + "|")
    for changed in (0.1, 0):
        print(
            f"| {changed:.0%} of genes changed |", *(f"{false_flags(n, changed, seeds)} |" for n in sizes), flush=True
        )
    print("| A dominant batch, named in the sheet |", *(f"{false_flags_in_batches(n, seeds)} |" for n in sizes))


if __name__ == "__main__":
    main()

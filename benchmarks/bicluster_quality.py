"""How well biclusters are recovered, as Markdown tables.

    BULKIT_TEST_DATA=… python benchmarks/bicluster_quality.py [planted designs nulls cancer methods] [--seeds N]

The seeds start at 1,000; the method was developed on seeds below 30. ``methods`` includes R's biclust if
``bicluster_peers.py`` finds it. BULKIT_CANCER_SETS names a folder of other sets for ``cancer``.
"""

import argparse
from itertools import combinations, pairwise, permutations

import bicluster_problems as problems
import numpy as np
from bicluster_peers import r_biclust

import bulkit as bk
from bulkit.biclust.extended import improve
from bulkit.biclust.methods import find_biclusters
from bulkit.biclust.planting import SCENARIOS
from bulkit.biclust.result import from_masks, jaccard, recovery, relevance

FIRST_SEED = 1000
SMALL_SCENARIOS = [name for name in SCENARIOS if name != "large"]


def planted(scenario, seed):
    adata = bk.datasets.planted(scenario, rng=seed)
    return adata.X, from_masks(adata.obsm["planted"], adata.varm["planted"])


def planted_in_real(scenario, seed):
    """Put the patterns, in units of each gene's standard deviation, into prostate values shuffled within genes."""
    values, truth = planted(scenario, seed)
    real = problems.shuffled(np.random.default_rng(seed), problems.prostate())[: len(values)]
    scaled = real.mean(axis=0) + real.std(axis=0) * values
    for block in truth:
        real[block.cells] = scaled[block.cells]
    return real, truth


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def scores(pairs):
    """Give mean recovery and relevance over pairs of true and found biclusters."""
    return " / ".join(f"{np.mean([score(*pair) for pair in pairs]):.2f}" for score in (recovery, relevance))


def solved(cases):
    return [(truth, find_biclusters(values)) for values, truth in cases]


def planted_table(seeds):
    heading("Scenario", "In normal noise", "In shuffled prostate values", "Largest overlap of two results")
    for name in SCENARIOS:
        normal = solved(planted(name, seed) for seed in seeds)
        real = solved(planted_in_real(name, seed) for seed in seeds if name != "large")
        overlap = max((jaccard(*two) for _, found in normal + real for two in combinations(found, 2)), default=0)
        row(name, scores(normal), scores(real) if real else "", f"{overlap:.2f}")


def designs_table(seeds):
    heading("Design (genes × samples)", "Recovery / relevance")
    for name, draw in problems.OTHER_DESIGNS.items():
        row(name, scores(solved(draw(np.random.default_rng(seed)) for seed in seeds)))
    row("sparse factors, by an oracle", scores([problems.factors_by_oracle(np.random.default_rng(s)) for s in seeds]))


def nulls_table(_):
    heading("Matrix", "Of 20, without a bicluster")
    for name, draw in problems.NULLS.items():
        row(name, sum(not find_biclusters(draw(np.random.default_rng(FIRST_SEED + k))) for k in range(20)))


def cancer_table(seeds):
    heading("Set", "Class score", "Agreement of the best five", "Their stability")
    table, foretold = {}, []
    for name, (values, classes) in problems.cancer_sets().items():
        runs = [find_biclusters(values, rng=seed) for seed in seeds]
        foretold += [(b.stability, recovery([b], other)) for one, other in permutations(runs, 2) for b in one]
        table[name] = [
            np.mean([problems.class_score(classes, found) for found in runs]),
            np.mean([recovery(one[:5], other[:5]) for one, other in permutations(runs, 2)]),
            np.mean([one.stability for found in runs for one in found[:5]]),
        ]
    for name, figures in (table | {"mean": np.mean(list(table.values()), axis=0)}).items():
        row(name, *(f"{figure:.2f}" for figure in figures))
    heading("Stability", "Biclusters × other seeds", "Best match in the other seed")
    stability, match = np.transpose(foretold)
    for low, high in pairwise([0, 0.5, 0.7, 0.9, np.inf]):
        if (within := (low <= stability) & (stability < high)).any():
            row(f"from {low}", within.sum(), f"{match[within].mean():.2f}")


def by_each_method(scenario, seed):
    """Give the Cheng-Church methods ten biclusters, and a delta just above the planted noise."""
    (values, truth), delta = planted(scenario, seed), min(1.25 * SCENARIOS[scenario][0] ** 2 + 0.01, 0.9)
    classic = find_biclusters(values, "cheng_church", n=10, delta=delta)
    found = {"Cheng-Church": classic}
    parts = {"repaired": (0, 0), "+ combined": (1, 0), "+ extended": (0, 1), "+ both (the extended method)": (1, 1)}
    for name, (combine, extend) in parts.items():
        found[name] = improve(values, classic, delta, combine=combine, extend=extend)
    found["auto"] = find_biclusters(values)
    if peer := r_biclust():
        found["R: BCCC"] = peer.load(values).run(f"biclust(x, BCCC(), delta = {delta}, alpha = 1.2, number = 10)")
        found["R: BCPlaid"] = peer.run("try(biclust(x, BCPlaid(), verbose = FALSE), silent = TRUE)")
    return {name: (truth, biclusters) for name, biclusters in found.items()}


def methods_table(seeds):
    runs = {name: [by_each_method(name, seed) for seed in seeds] for name in SMALL_SCENARIOS}
    heading("Method", *runs)
    for method in runs["shift"][0]:
        row(method, *(scores([run[method] for run in scenario]) for scenario in runs.values()))


TABLES = {
    "planted": planted_table,
    "designs": designs_table,
    "nulls": nulls_table,
    "cancer": cancer_table,
    "methods": methods_table,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    for table in options.tables or TABLES:
        TABLES[table](range(FIRST_SEED, FIRST_SEED + options.seeds))

import runpy
from pathlib import Path

import numpy as np
import pytest

import bulkit as bk
from bulkit.biclust.methods import find_biclusters

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def problems():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/bicluster_problems.py"))


def test_biclusters_match_cancer_classes(problems):
    sets = problems["cancer_sets"]().values()
    assert np.mean([problems["class_score"](classes, find_biclusters(values)) for values, classes in sets]) >= 0.6


@pytest.mark.parametrize("kind", ["shuffled prostate", "shuffled cancer sets"])
def test_shuffled_real_values_give_nothing(kind, problems):
    assert not any(find_biclusters(problems["NULLS"][kind](np.random.default_rng(seed))) for seed in range(3))


def test_metastases_stand_out_in_the_prostate_study(real_data):
    adata = bk.read(real_data / "prostate/GDS2545_108.csv.gz", samples=real_data / "prostate/samples.csv")
    bk.pp.log2(adata)
    bk.pp.variable_genes(adata)
    bk.tl.bicluster(adata)
    assert bk.get.biclusters(adata).head(2).query("label == 'class: metastasis'")["label_padj"].min() < 1e-10


def test_the_groups_of_a_small_study_are_not_taken_for_noise_or_replicates(real_data):
    adata = bk.read(real_data / "gse60450/GSE60450_Lactation-GenewiseCounts.txt")
    adata = adata[:, adata.X.mean(axis=0) > 10].copy()
    bk.pp.cpm(adata)
    bk.pp.log2(adata)
    bk.pp.variable_genes(adata, n_top=2000)
    bk.tl.bicluster(adata)
    groups = [tuple(np.flatnonzero(members)) for members in adata.obsm["biclusters"].T]
    basal, luminal = tuple(range(6)), tuple(range(6, 12))
    assert (groups.count(basal), groups.count(luminal)) == (1, 1)
    assert luminal[2:] in groups  # of pregnant and lactating mice

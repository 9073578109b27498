import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import bulkit as bk

NAN = np.nan
GENES = {"z": [0, 0, 0, 0], "r": [0, 0, 0, 8], "c": [3, 3, 3, 3], "g": [1, 5, NAN, 6], "e": [NAN] * 4}


def study(scale="linear"):
    adata = AnnData(pd.DataFrame(GENES, list("1234"), dtype=float))
    bk.pp.set_scale(adata, scale)
    return adata


@pytest.mark.parametrize(
    ("conditions", "left"),
    [
        ({"max_missing": 0}, "zrc"),
        ({"max_missing": 0.25}, "zrcg"),
        ({"min_value": 6}, "rg"),
        ({"min_value": 3, "min_samples": 2}, "cg"),
        ({"min_samples": 1}, "rcg"),
        ({"min_samples": 4}, "c"),
        ({"min_total": 12}, "cg"),
        ({"min_mean": 4}, "g"),
        ({"min_range": 8}, "r"),
        ({"drop_constant": True}, "rg"),
        ({"drop_constant": True, "max_missing": 0}, "r"),
    ],
)
def test_each_condition_includes_its_limit(conditions, left):
    adata = study()
    bk.pp.filter_genes(adata, **conditions)

    assert "".join(adata.var_names) == left
    assert np.array_equal(adata.X, study()[:, list(left)].X, equal_nan=True)
    assert bk.get.history(adata)["parameters"].iloc[-1] == conditions


def test_min_fold_follows_the_scale():
    logged = study("log2")
    bk.pp.filter_genes(logged, min_fold=32)

    assert list(logged.var_names) == ["r", "g"]
    with pytest.raises(bk.InputError, match="not positive"):
        bk.pp.filter_genes(study(), min_fold=2)


def test_a_layer_can_decide():
    adata = study()
    adata.layers["reversed"] = adata.X[:, ::-1].copy()
    bk.pp.filter_genes(adata, min_range=8, layer="reversed")

    assert list(adata.var_names) == ["g"]


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({}, "needs a condition"),
        ({"max_missing": 20}, "from 0 to 1"),
        ({"min_samples": 5}, "from 1 to 4"),
        ({"min_total": 99}, "5 fail `min_total`"),
    ],
)
def test_useless_conditions_are_refused(conditions, message):
    with pytest.raises(bk.InputError, match=message):
        bk.pp.filter_genes(study(), **conditions)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import false_discovery_control

from bulkit.stats.multiple_tests import benjamini_hochberg
from bulkit.stats.ranking import best_first


@pytest.mark.parametrize("size", [1, 2, 17, 5000])
@pytest.mark.parametrize("values", [[np.nan], [0.0, -0.0], [-np.inf, -1, 0, 2, np.inf, np.nan], np.arange(900.0)])
def test_ties_keep_gene_order_and_missing_scores_go_last(size, values):
    scores = np.random.default_rng(size).choice(values, size)
    assert_array_equal(best_first(scores), np.argsort(-scores, kind="stable"))


def test_tied_pvalues_get_one_adjusted_value():
    pvalues = np.random.default_rng(0).choice([np.nan, *np.linspace(0, 1, 40) ** 4], 5000)
    adjusted, tested = benjamini_hochberg(pvalues), ~np.isnan(pvalues)
    assert_allclose(adjusted[tested], false_discovery_control(pvalues[tested]), rtol=1e-14)
    assert np.isnan(adjusted[~tested]).all()

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bulkit.stats import pca, products


def values(seed=0):
    return 8 + np.random.default_rng(seed).normal(size=(40, 3000))


def directly(x):
    shifted = x - products.typical_sample(x)
    return shifted @ shifted.T


def test_the_same_values_are_multiplied_once(monkeypatch):
    first = products.sample_products(values())
    monkeypatch.delattr(products, "_products_about")
    assert_array_equal(products.sample_products(values()), first)


def one_value(x):
    x[7, 11] += 1e-5


def two_genes_in_a_sample(x):
    x[3, [0, 1]] = x[3, [1, 0]]


def two_samples(x):
    x[[1, 2]] = x[[2, 1]]


@pytest.mark.parametrize("change", [one_value, two_genes_in_a_sample, two_samples])
def test_changed_values_are_multiplied_again(change):
    products.sample_products(x := values())
    change(x)
    assert_allclose(products.sample_products(x), directly(x), rtol=0, atol=1e-10)


@pytest.mark.parametrize("offset", [0, 1e3, 1e9])
def test_pca_from_them_is_the_svd(offset, monkeypatch):
    x = values() + offset
    expected = pca.principal_components(x, x.mean(axis=0), None, 10)
    monkeypatch.setattr(pca, "_SVD_OPERATIONS", 0)
    ours = pca.principal_components(x, x.mean(axis=0), None, 10)
    assert_allclose(np.abs(ours.scores), np.abs(expected.scores), atol=1e-8)
    assert_allclose(np.abs(ours.loadings), np.abs(expected.loadings), atol=1e-10)

"""However a matrix is laid out, the block driver and the survey see the same values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bulkit._core import blocks, layouts
from bulkit._core.survey import Survey


def unsorted(x):
    reversed_genes = sparse.csr_matrix(x[:, ::-1])
    return sparse.csr_matrix(
        (reversed_genes.data, x.shape[1] - 1 - reversed_genes.indices, reversed_genes.indptr), x.shape
    )


LAYOUTS = {
    "column-major": np.asfortranarray,
    "float32": lambda x: x.astype(np.float32),
    "column-major float32": lambda x: np.asfortranarray(x, np.float32),
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "backwards": lambda x: np.asfortranarray(x[::-1, ::-1])[::-1, ::-1],
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "sparse float32": lambda x: sparse.csr_array(x.astype(np.float32)),
    "unsorted": unsorted,
}


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 200)
    monkeypatch.setattr(layouts, "_TILE_CELLS", 1)


def matrices():
    rng = np.random.default_rng(0)
    for share, odd in [(0, 0), (0.05, 0), (0.5, 0), (1, 0), (0.5, np.nan), (1, np.inf), (0.5, -2)]:
        for shape in [(1, 1), (1, 70), (70, 1), (40, 64), (45, 131)]:
            x = rng.integers(1, 800, shape) / 8 * (rng.random(shape) < share)
            if odd:
                x[rng.integers(shape[0]), rng.integers(shape[1])] = odd
            yield x


@pytest.mark.parametrize("hold", LAYOUTS.values(), ids=LAYOUTS)
def test_the_survey_does_not_depend_on_the_layout(hold):
    for x in matrices():
        survey = Survey(hold(x))
        assert_array_equal(survey.checksums, x.view(np.uint64).sum(axis=1))
        assert_allclose(survey.totals, x.sum(axis=1), rtol=1e-15)
        assert_array_equal([survey.lowest, survey.highest], [np.fmin.reduce(x, None), np.fmax.reduce(x, None)])
        assert survey.all_finite == np.isfinite(x).all()


@pytest.mark.parametrize("hold", LAYOUTS.values(), ids=LAYOUTS)
def test_blocks_add_up_to_the_matrix(hold):
    for x in matrices():
        assert_array_equal(blocks.per_gene(lambda block, _: block, hold(x)), x)
        assert_array_equal(blocks.per_sample(lambda block, _: block, hold(x)), x)


@pytest.mark.parametrize("keeps_zeros", [True, False])
@pytest.mark.parametrize("hold", [np.array, *LAYOUTS.values()], ids=["row-major", *LAYOUTS])
def test_a_formula_that_works_in_place_leaves_the_input_alone(hold, keeps_zeros):
    def scale(values, by_sample, by_gene):
        values *= by_sample * by_gene
        return values

    for x in matrices():
        held, rows, genes = hold(x), np.arange(x.shape[0]) + 1.0, np.arange(x.shape[1]) + 1.0
        result = blocks.transform(scale, held, by_sample=[rows], by_gene=[genes], keeps_zeros=keeps_zeros)
        assert_array_equal(blocks.as_floats(result), x * np.outer(rows, genes))
        assert_array_equal(blocks.as_floats(held), x)


def test_a_stored_negative_zero_has_the_checksum_of_the_dense_copy():
    x = sparse.csr_matrix(([-0.0, 3.0], [0, 1], [0, 2]))
    assert_array_equal(Survey(x).checksums, Survey(x.toarray()).checksums)

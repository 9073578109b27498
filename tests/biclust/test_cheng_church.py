import numpy as np
import pytest

import bulkit as bk
from bulkit.biclust.cheng_church import ALPHA, cheng_church
from bulkit.biclust.extended import improve
from bulkit.biclust.residue import mean_squared_residue, signed_block
from bulkit.biclust.result import Bicluster, from_masks, jaccard, recovery


def squared_residues(a, rows, columns, signs=1):
    """Score every cell of ``a``, or of its negation, against the submatrix."""
    block = a[np.ix_(rows, columns)]
    centred = signs * (a - a[:, columns].mean(axis=1, keepdims=True))
    return (centred - a[rows].mean(axis=0) + block.mean()) ** 2


def plain_deletion(a, delta):
    rows, columns = np.arange(a.shape[0]), np.arange(a.shape[1])

    def inside():
        return squared_residues(a, rows, columns)[np.ix_(rows, columns)]

    while inside().mean() > delta:
        before = len(rows), len(columns)
        if len(rows) >= 100:
            rows = rows[inside().mean(axis=1) <= ALPHA * inside().mean()]
        if len(columns) >= 100:
            columns = columns[inside().mean(axis=0) <= ALPHA * inside().mean()]
        if (len(rows), len(columns)) == before:
            break
    while (squares := inside()).mean() > delta:
        by_row, by_column = squares.mean(axis=1), squares.mean(axis=0)
        if by_row.max() > by_column.max():
            rows = np.delete(rows, by_row.argmax())
        else:
            columns = np.delete(columns, by_column.argmax())
    return rows, columns


def plain_addition(a, rows, columns):
    squares = squared_residues(a, rows, columns)[rows]
    columns = np.union1d(columns, np.flatnonzero(squares.mean(axis=0) <= squares[:, columns].mean()))
    upright, inverted = (squared_residues(a, rows, columns, sign)[:, columns].mean(axis=1) for sign in (1, -1))
    h = upright[rows].mean()
    rows = np.union1d(rows, np.flatnonzero(upright <= h))
    mirrored = np.setdiff1d(np.flatnonzero(inverted <= h), rows)
    return np.union1d(rows, mirrored), columns, mirrored


def plain_cheng_church(values, n, delta, rng):
    a, low, high = values.T.copy(), np.nanmin(values), np.nanmax(values)
    a[np.isnan(a)] = rng.uniform(low, high, np.isnan(a).sum())
    masked = a.copy()
    for _ in range(n):
        rows, columns, mirrored = plain_addition(a, *plain_deletion(masked, delta))
        masked[np.ix_(rows, columns)] = rng.uniform(low, high, (len(rows), len(columns)))
        yield columns, rows, mirrored


@pytest.mark.parametrize("shape", [(12, 60), (17, 400), (130, 40), (110, 220)])
@pytest.mark.parametrize("missing", [0, 0.03])
def test_the_compiled_code_is_the_plain_algorithm(shape, missing):
    rng = np.random.default_rng(shape)
    values = rng.normal(size=shape) * rng.uniform(0.4, 1.6, shape[1]) * rng.uniform(0.7, 1.3, (shape[0], 1)) + 8
    values[rng.random(shape) < missing] = np.nan
    found = cheng_church(values, 3, 0.35, np.random.default_rng(1))
    for ours, plain in zip(found, plain_cheng_church(values, 3, 0.35, np.random.default_rng(1)), strict=True):
        assert [list(part) for part in (ours.samples, ours.genes, ours.inverted)] == [list(part) for part in plain]


def test_mirrored_genes_are_added_and_marked():
    rng = np.random.default_rng(0)
    values = np.outer(rng.normal(0, 3, 10), [1] * 30 + [-1] * 5) + rng.normal(size=35)
    (found,) = cheng_church(values, 1, 0.0, rng)
    assert (len(found.samples), len(found.genes)) == (10, 35)
    assert list(found.inverted) == [30, 31, 32, 33, 34]


@pytest.mark.parametrize("missing", [0, 0.05])
def test_extended_biclusters_are_larger_distinct_and_within_delta_on_the_real_values(missing):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 300)) * rng.uniform(0.3, 1.5, 300)
    values[rng.random(values.shape) < missing] = np.nan
    classic = cheng_church(values, 8, 0.2, rng)
    extended = improve(values, classic, 0.2)
    assert max(mean_squared_residue(signed_block(values, one)) for one in extended) <= 0.2
    assert np.mean([one.size for one in extended]) > np.mean([one.size for one in classic])
    assert all(jaccard(a, b) <= 0.75 for position, a in enumerate(extended) for b in extended[:position])


def test_fragments_are_combined_and_a_part_is_extended():
    adata = bk.datasets.planted("shift", n=1)
    (true,) = from_masks(adata.obsm["planted"], adata.varm["planted"])
    halves = [Bicluster(true.samples, genes, score=1) for genes in np.array_split(true.genes, 2)]
    corner = [Bicluster(true.samples[:6], true.genes[:9], score=1)]
    assert recovery([true], improve(adata.X, halves, 0.01, extend=False)) == 1
    assert recovery([true], improve(adata.X, corner, 0.01, combine=False)) == 1
    assert recovery([true], improve(adata.X, halves, 0.01, combine=False, extend=False)) < 0.6


def test_one_wild_value_does_not_widen_delta():
    values = np.random.default_rng(0).normal(size=(40, 150))
    values[0, 0] = 1e8
    (found,) = cheng_church(values, 1, 0.5, np.random.default_rng(0))
    assert 0 < mean_squared_residue(signed_block(values, found)) <= 0.5

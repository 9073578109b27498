import numpy as np
import pytest

import bulkit as bk
from bulkit.biclust.background import background
from bulkit.biclust.censoring import impute_ties
from bulkit.biclust.methods import find_biclusters
from bulkit.biclust.planting import SCENARIOS
from bulkit.biclust.result import Bicluster, distinct, from_masks, jaccard, recovery, relevance


def planted(scenario, **options):
    adata = bk.datasets.planted(scenario, rng=50, **options)
    return adata.X, from_masks(adata.obsm["planted"], adata.varm["planted"])


def quality(values, truth):
    found = find_biclusters(values)
    return min(recovery(truth, found), relevance(truth, found))


def block(samples, genes):
    return Bicluster(np.arange(*samples), np.arange(*genes))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_planted_patterns_are_recovered(scenario):
    assert quality(*planted(scenario)) >= 0.95


@pytest.mark.parametrize("scenario", ["constant_up", "shift_scale"])
def test_gaps_offsets_and_the_genes_own_units_do_not_hide_a_pattern(scenario):
    (values, truth), rng = planted(scenario), np.random.default_rng(0)
    values = values * rng.lognormal(0, 0.4, 500) + rng.normal(8, 2, 500) + rng.normal(size=(100, 1))
    values[rng.random(values.shape) < 0.05] = np.nan
    assert quality(values, truth) >= 0.9


@pytest.mark.parametrize("noise", [0, 0.2])
def test_overlapping_modules_of_ones_among_zeros(noise):
    truth = [block((10 * k, 10 * k + 14), (10 * k, 10 * k + 14)) for k in range(8)]
    values = np.zeros((84, 84))
    for module in truth:
        values[module.cells] = 1
    assert quality(values + np.random.default_rng(0).normal(0, noise, values.shape), truth) >= 0.95


def test_genes_that_are_up_in_half_of_the_samples_are_found_once():
    values, true = np.random.default_rng(0).normal(size=(60, 400)), block((0, 30), (0, 40))
    values[true.cells] += 5
    (found,) = find_biclusters(values)
    assert (jaccard(found, true), found.direction) == (1, "up")


def test_genes_that_go_down_where_others_go_up_are_marked():
    values = np.random.default_rng(0).normal(size=(60, 400))
    values[:10, :40] += np.repeat([4, -4], [25, 15])
    (found,) = find_biclusters(values)
    assert (found.direction, list(found.inverted)) == ("up_down", list(range(25, 40)))


def test_two_tissues_are_each_reported_with_their_markers():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 600)) + rng.normal(size=(60, 8)) @ rng.normal(0, 0.25, (8, 600))
    values[:20, :120] += np.repeat([3, -3], 60)
    first, second = sorted(find_biclusters(values)[:2], key=lambda one: len(one.samples))
    assert jaccard(first, block((0, 20), (0, 60))) > 0.8
    assert jaccard(second, block((20, 60), (60, 120))) > 0.8


def tissue(seed):
    """Draw three groups that differ a little in many genes, among genes that go together anyway."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(60, 600)) + rng.normal(size=(60, 12)) @ rng.normal(0, 0.25, (12, 600))
    return values + np.repeat(rng.normal(size=(3, 600)) * (rng.random((3, 600)) < 0.3) * 2, 20, axis=0)


def test_seeds_agree_on_the_best_and_stability_says_so():
    first, second = (find_biclusters(tissue(0), rng=seed) for seed in (1, 2))
    assert recovery(first[:5], second[:5]) >= 0.95
    assert all(one.stability >= 0.9 for one in first[:5])
    assert all(0 <= one.stability <= 1 for one in first)


def test_a_group_is_found_whose_genes_only_rise_above_a_floor_more_often():
    rng, true = np.random.default_rng(0), block((0, 25), (0, 60))
    values = rng.normal(rng.normal(-1, 0.2, 400), 1, (120, 400))
    values[true.cells] += 1.8
    assert quality(np.maximum(values, 0), [true]) >= 0.85


def test_censored_cells_get_the_mean_and_deviation_of_what_the_floor_hides():
    values = np.random.default_rng(0).normal(5, 2, (20_000, 1))
    hidden = values < 6
    expected, error, _ = impute_ties(np.maximum(values, 6))
    np.testing.assert_allclose(expected[hidden], values[hidden].mean(), rtol=0.02)
    np.testing.assert_allclose(error[hidden], values[hidden].std(), rtol=0.03)
    np.testing.assert_array_equal(expected[~hidden], values[~hidden])


def with_levels(shape, truth, levels):
    values = np.random.default_rng(0).normal(size=shape)
    for one, level in zip(truth, levels, strict=True):
        values[one.cells] += level
    return values


@pytest.mark.parametrize("levels", [(-3, -3), (-3, 3)])
def test_blocks_that_fill_much_of_the_matrix_are_not_taken_for_depth(levels):
    truth = [block((0, 20), (0, 60)), block((20, 40), (60, 120))]
    assert quality(with_levels((50, 150), truth, levels), truth) >= 0.95


@pytest.mark.parametrize("levels", [(3, 3, 3), (3, -3, 3), (-3, 3, 3)])
def test_layers_that_overlap_by_half_are_told_apart(levels):
    truth = [block((first, first + 50), (first, first + 50)) for first in (0, 25, 50)]
    assert quality(with_levels((200, 500), truth, levels), truth) >= 0.95


def test_genes_that_two_groups_share_by_chance_make_no_third():
    rng = np.random.default_rng(0)
    samples, genes = np.eye(10).repeat(5, axis=0), rng.random((2000, 10)) < 0.15
    values = rng.normal(samples @ (genes * rng.choice([-3, 3], genes.shape)).T)
    assert quality(values, from_masks(samples, genes)) >= 0.9


def test_a_group_keeps_its_markers_beside_those_of_its_two_halves():
    truth = [block((0, 20), (0, 60)), block((0, 10), (60, 120)), block((10, 20), (120, 180))]
    assert quality(with_levels((80, 600), truth, (3, 3, 3)), truth) >= 0.95


def test_a_noisy_pattern_keeps_its_flat_genes():
    rng, true = np.random.default_rng(0), block((0, 50), (0, 50))
    values = rng.normal(size=(200, 500))
    values[true.cells] = rng.normal(size=50) + rng.normal(size=50) * rng.normal(size=(50, 1))
    assert quality(rng.normal(values, 0.75), [true]) >= 0.9


def log_counts(rng, shape, depths, *, divided):
    """Draw counts of mostly weak genes that differ in nothing but their sample's depth."""
    means = rng.lognormal(2, 2, shape[1]) * rng.lognormal(0, depths, (shape[0], 1))
    counts = rng.poisson(means * rng.gamma(8, 1 / 8, shape))
    return np.log2(1 + (50 * counts / counts.mean(axis=1, keepdims=True) if divided else counts))


NULLS = {
    "unequal_depth": lambda rng: log_counts(rng, (40, 1000), 0.7, divided=False),
    "unequal_depth_in_cpm": lambda rng: log_counts(rng, (40, 1000), 0.7, divided=True),
    "small_counts_in_few_samples": lambda rng: log_counts(rng, (8, 5000), 0.3, divided=True),
    "unequal_contrast": lambda rng: rng.normal(rng.normal(0, 2, 500), 0.3, (40, 500)) * rng.lognormal(0, 0.1, (40, 1)),
    "a_few_noisy_samples": lambda rng: rng.normal(size=(40, 500)) * np.repeat([3, 1], [4, 36])[:, None],
    "one_sample_thrice": lambda rng: rng.normal(size=(40, 300))[[0, 0, *range(40)]],
    "every_sample_twice": lambda rng: rng.normal(size=(20, 300)).repeat(2, axis=0),
    "technical_duplicates": lambda rng: rng.normal(rng.normal(size=(16, 300)).repeat(2, axis=0), 0.3),
    "every_gene_twice": lambda rng: rng.normal(size=(40, 250)).repeat(2, axis=1),
    "gaussian": lambda rng: rng.normal(size=(60, 300)),
    "heavy_tailed": lambda rng: rng.standard_t(2, (60, 300)),
    "skewed": lambda rng: rng.lognormal(size=(60, 300)),
    "offsets": lambda rng: rng.normal(size=(60, 300)) + rng.normal(0, 2, (60, 1)),
    "floor": lambda rng: np.maximum(rng.normal(rng.normal(size=300), 1, (60, 300)), 0),
    "binary": lambda rng: 1.0 * (rng.random((60, 300)) < 0.2),
    "two_sharp_modes": lambda rng: (rng.random((60, 300)) < 0.2) + rng.normal(0, 0.001, (60, 300)),
    "flat_genes": lambda rng: rng.normal(size=(60, 300)) * np.repeat([0, 1e-4, 1], [50, 50, 200]) + 5,
    "flat_genes_and_offsets": lambda rng: (
        (rng.normal(size=(60, 300)) + rng.normal(size=(60, 1))) * np.repeat([0, 1], [60, 240])
        + rng.normal(0, 1e-3, (60, 300))
    ),
    "constant": lambda rng: np.ones((20, 30)),
}


@pytest.mark.parametrize("kind", NULLS)
def test_noise_gives_nothing(kind):
    assert [find_biclusters(NULLS[kind](np.random.default_rng(seed))) for seed in range(3)] == [[], [], []]


@pytest.mark.parametrize("scenario", ["constant_up", "shift_noisy"])
def test_copies_change_nothing_and_go_with_their_originals(scenario):
    values, samples, genes = planted(scenario)[0], np.r_[:100, :30], np.r_[:500, :200]
    for one, same in zip(find_biclusters(values), find_biclusters(values[np.ix_(samples, genes)]), strict=True):
        assert same.score == one.score
        assert list(same.samples) == list(np.flatnonzero(np.isin(samples, one.samples)))
        assert list(same.genes) == list(np.flatnonzero(np.isin(genes, one.genes)))


def test_technical_duplicates_are_both_members_of_a_pattern():
    values, truth = planted("shift_noisy")
    twice = np.random.default_rng(0).normal(values.repeat(2, axis=0), 0.1)
    truth = [Bicluster(np.flatnonzero(np.isin(np.arange(200) // 2, one.samples)), one.genes) for one in truth]
    assert relevance(truth, find_biclusters(twice)[:3]) >= 0.95


def test_a_treatment_is_all_that_is_found_in_pairs_from_unlike_donors():
    rng = np.random.default_rng(0)
    values = rng.normal(rng.normal(rng.normal(8, 2, 2000), 1, (10, 2000)).repeat(2, axis=0), 0.2)
    values[::2, :100] += 3
    (found,) = find_biclusters(values)
    assert list(found.samples) == list(range(0 if found.direction == "up" else 1, 20, 2))
    assert np.isin(found.genes, range(100)).sum() >= 0.9 * max(len(found.genes), 100)


@pytest.mark.parametrize("groups", [3, 10])
def test_triplicates_keep_their_markers(groups):
    rng, width = np.random.default_rng(0), 480 // groups
    values = rng.normal(rng.normal(8, 2, 600), 0.3, (3 * groups, 600))
    truth = [block((3 * k, 3 * k + 3), (width * k, width * k + width)) for k in range(groups)]
    for one in truth:
        values[one.cells] += rng.uniform(2, 4, width)
    assert quality(values, truth) >= 0.95


def test_a_small_group_that_differs_in_most_genes_is_not_noisy():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 500))
    values[:4] += rng.normal(0, 3, 500)
    centre, spread = background(values)
    assert np.std(((values - centre) / spread)[:4]) > 2.2


@pytest.mark.parametrize("markers", [50, 150])
def test_markers_that_are_off_elsewhere_are_not_taken_for_depth(markers):
    rng, true = np.random.default_rng(0), block((0, 10), (0, markers))
    levels = np.r_[rng.normal(2, 0.5, markers), rng.normal(8, 2, 500 - markers)]
    values = rng.normal(levels + rng.normal(0, 0.3, (60, 1)), 0.5)
    values[true.cells] += rng.uniform(2, 4, markers)
    assert quality(values, [true]) >= 0.95


@pytest.mark.parametrize("half", [4, 6])
def test_two_equal_groups_give_each_with_the_genes_that_it_has_up(half):
    rng = np.random.default_rng(0)
    values = rng.normal(rng.normal(8, 2, 3000), rng.lognormal(-1, 0.3, 3000), (2 * half, 3000))
    values[:half, :300] += np.repeat([2, -2], 150)
    assert quality(values, [block((0, half), (0, 150)), block((half, 2 * half), (150, 300))]) >= 0.85


def test_neither_the_unit_nor_one_wild_value_matters():
    values, truth = planted("constant_up")
    assert quality(values * 1e-200, truth) >= 0.95
    values[0, 0] = 1e60
    assert quality(values, truth) >= 0.95


def test_flat_genes_join_no_bicluster():
    values, truth = planted("shift")
    flat = 3 + np.random.default_rng(0).normal(size=(100, 200)) * np.repeat([0, 1e-3], 100)
    assert quality(np.hstack([values, flat]), truth) >= 0.99


@pytest.mark.parametrize("shape", [(4, 4), (4, 50), (5, 5), (7, 9), (200, 4)])
@pytest.mark.parametrize("method", ["auto", "cheng_church", "cheng_church_extended"])
def test_tiny_and_gappy_matrices_give_valid_members(shape, method):
    rng = np.random.default_rng(shape)
    values = rng.normal(size=shape) + 6 * np.outer(np.arange(shape[0]) < 3, np.arange(shape[1]) % 2)
    gappy = np.where(rng.random(shape) < 0.3, np.nan, values)
    gappy[0], gappy[:, 0] = np.nan, np.nan
    for one in find_biclusters(values, method) + find_biclusters(gappy, method):
        assert one.size == values[one.cells].size > 0
        assert set(one.inverted) <= set(one.genes)


def test_the_thread_count_changes_nothing(monkeypatch):
    values, results = planted("plaid")[0], []
    for threads in "13":
        monkeypatch.setenv("BULKIT_THREADS", threads)
        results.append([(one.score, list(one.samples), list(one.genes)) for one in find_biclusters(values)])
    assert results[0] == results[1] != []


def test_scores_of_agreement():
    true, half, apart = block((0, 4), (0, 10)), block((0, 4), (0, 5)), block((4, 8), (0, 10))
    assert (recovery([true], [half, apart]), relevance([true], [half, apart])) == (0.5, 0.25)
    assert recovery([true], []) == relevance([true], []) == 0
    twins = [Bicluster(true.samples, true.genes[:width], score=width) for width in (7, 8, 10)]
    assert [one.score for one in distinct(twins)] == [10, 7]

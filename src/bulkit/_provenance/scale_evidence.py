"""What the values of a matrix can tell about their scale. A verdict needs evidence for it."""

import numpy as np

from bulkit._core import blocks
from bulkit._core.survey import some_samples
from bulkit._core.types import Floats, Matrix
from bulkit._provenance.scale import LARGEST_LOG, LOG_BASES, Scale

_GENES_INSPECTED = 200
_LEAST_GENES_FOR_LEVELS, _MOST_GENES_FOR_LEVELS = 10, 5000
_GENES_ON_AN_ARRAY = 2000
_LEAST_GENES = 50  # for a quantile over genes
_FEW_READS = 5
_LEVELS_OF_COUNTS = 12  # Larger counts are no longer whole once their logs have two decimals.
_SHORTEST_READ = 20
_LEAST_WHOLE_SHARE = 0.2  # rounding to one decimal makes a tenth whole
_LEAST_SHARE_ON_A_FLOOR = 0.02
_LEVEL_TOLERANCE = 0.05


def infer_scale(values: Matrix, hint: Scale = "unknown") -> Scale:
    """Tell the scale from the values, or say ``"unknown"``. A ``hint`` stands unless they contradict it."""
    rows, seen = _inspect(values)
    if not seen.size:
        return "unknown"
    lowest, highest = seen.min(), seen.max()
    if lowest >= 0 and (seen == np.rint(seen)).all():
        if hint in {"counts", "linear"}:
            return hint
        if np.allclose(np.nansum(rows, axis=1), 1e6, rtol=0.01):
            return "linear"
        return "counts" if _counts_reads(rows, seen) else "unknown"
    if (lowest < 0 or highest <= 1) and _is_standardized(values):
        return "unitless"
    if highest <= LARGEST_LOG:
        if hint in LOG_BASES or hint == "unitless":
            return hint
        # Only a whole array is telling: ratios centre on 1, and a scanner's range ends at 11.1 in natural logs.
        like_an_array = rows.shape[1] >= _GENES_ON_AN_ARRAY and lowest > 0 and 12.5 < highest <= 25
        return "log2" if like_an_array and np.median(seen) > 2 else "unknown"
    if hint == "linear" or _are_intensities(seen):
        return "linear"
    if _are_often_whole(seen) and (hint == "counts" or _counts_reads(rows, seen)):
        return "counts"
    return "linear" if _are_on_one_level(rows) or _vary_less_than_counts(rows) else "unknown"


def may_differ_by_depth(values: Matrix) -> bool:
    """Tell whether values of unknown scale could be counts from libraries of unequal size."""
    rows, seen = _inspect(values)
    return bool(seen.size and seen.max() > LARGEST_LOG and not _are_intensities(seen) and not _are_on_one_level(rows))


def are_logs_of_raw_counts(values: Matrix) -> bool:
    """Tell whether values are the logs of whole numbers plus a pseudocount, from libraries of unequal size."""
    rows, seen = _inspect(values)
    if not seen.size or seen.max() > LARGEST_LOG:
        return False
    levels = np.unique(seen)[:_LEVELS_OF_COUNTS]
    for base in LOG_BASES.values():
        lowest = base ** levels[0]
        # If weak genes were dropped, only the pseudocount's fraction shows.
        pseudocount = lowest if lowest <= _FEW_READS else lowest % 1
        small = base**levels - pseudocount
        whole = np.rint(small)
        if len(np.unique(whole[whole < 100])) == _LEVELS_OF_COUNTS and (np.abs(small - whole) < 0.05).all():
            return may_differ_by_depth(np.rint(base**rows - pseudocount))
    return False


def _inspect(values: Matrix) -> tuple[Floats, Floats]:
    """Give a few samples, and their finite values."""
    if 0 in values.shape:
        return np.empty((0, 0)), np.empty(0)
    rows = some_samples(values)
    return rows, rows.ravel() if (finite := np.isfinite(rows)).all() else rows[finite]


def _are_intensities(seen: Floats) -> bool:
    """Look for what no counts show: a subtracted background, or a floor that they were raised to."""
    lowest = seen.min()
    # A stray negative value is a code or a mistake, and log ratios are negative half of the time.
    return bool(0.001 < np.mean(seen < 0) < 0.4 or (lowest > _FEW_READS and _pile_up(seen, lowest)))


def _pile_up(seen: Floats, floor: float) -> bool:
    return bool(np.count_nonzero(seen == floor) > max(1, _LEAST_SHARE_ON_A_FLOOR * seen.size))


def _are_often_whole(seen: Floats) -> bool:
    """Estimated counts are whole wherever no read is shared. Small values show it, whatever the rounding."""
    small = seen[(seen > 0) & (seen < 100)]
    return bool(small.size and np.mean(small == np.rint(small)) >= _LEAST_WHOLE_SHARE)


def _counts_reads(rows: Floats, seen: Floats) -> bool:
    """Tell whether the values go down to nothing in steps of one read, with the noise that counting brings."""
    lowest = seen.min()
    if not 0 <= lowest <= _FEW_READS or (lowest > 0 and _pile_up(seen, lowest)):
        return False
    # Beside a zero, sums of coverage have the length of a read, and intensities their limit of detection.
    sometimes_zero = rows[:, (rows == 0).any(axis=0) & (rows > 0).any(axis=0)]
    beside_zero = np.min(sometimes_zero, axis=0, where=sometimes_zero > 0, initial=np.inf)
    if len(beside_zero) >= _LEAST_GENES:
        step = np.quantile(beside_zero, 0.25)
    else:
        step = np.min(seen, where=seen > 0, initial=seen.max())
    return bool(step <= _SHORTEST_READ) and not _vary_less_than_counts(rows)


def _vary_less_than_counts(rows: Floats) -> bool:
    """Tell whether weak genes vary far less than Poisson counts, as in TPM or FPKM, whose unit is many reads."""
    means = rows.mean(axis=0)
    weak = (means >= 0.1) & (means <= 3)
    # Where genes with a zero were dropped, the weak ones that are left vary less in counts too.
    if len(rows) < 2 or weak.sum() < _LEAST_GENES or not (rows == 0).any():
        return False
    dispersion_index = rows[:, weak].var(axis=0, ddof=1) / means[weak]
    # The steadiest third of the genes, against that quantile of chi-squared / df by Wilson and Hilferty's formula.
    spread = 2 / (9 * (len(rows) - 1))
    of_poisson = (1 - spread - 0.43 * np.sqrt(spread)) ** 3
    return bool(np.quantile(dispersion_index, 1 / 3) < 0.7 * of_poisson)


def _are_on_one_level(rows: Floats) -> bool:
    """Tell whether the samples agree in a measure that people normalize by, so that no depth is left to remove."""
    complete = rows[:, np.isfinite(rows).all(axis=0)]
    if len(rows) < 2 or not complete.size:
        return False
    # TPM and CPM have equal sums, and Affymetrix's software equalizes the mean without the outer 2%.
    cut = complete.shape[1] // 50
    trimmed = np.sort(complete, axis=1)[:, cut : complete.shape[1] - cut]
    if any(np.allclose(sums, sums.mean(), rtol=0.01) for sums in (np.nansum(rows, axis=1), trimmed.sum(axis=1))):
        return True
    expressed = complete[:, (complete > 0).all(axis=0)]
    if expressed.shape[1] < _LEAST_GENES_FOR_LEVELS:
        return False
    logs = np.log(expressed[:, :: -(-expressed.shape[1] // _MOST_GENES_FOR_LEVELS)])
    log_ratios = logs - logs.mean(axis=0)
    standard_errors = 1.25 * log_ratios.std(axis=1) / np.sqrt(logs.shape[1])
    tolerance = np.minimum(_LEVEL_TOLERANCE + 2 * standard_errors, 3 * _LEVEL_TOLERANCE)
    return bool((np.abs(np.median(log_ratios, axis=1)) <= tolerance).all())


def _is_standardized(values: Matrix) -> bool:
    stride = max(1, values.shape[1] // _GENES_INSPECTED)
    genes: Floats = blocks.as_floats(values[:, ::stride])
    genes = genes[:, np.isfinite(genes).all(axis=0)]
    genes = genes[:, np.ptp(genes, axis=0) > 0]
    if not genes.size:
        return False
    spreads = np.stack([genes.std(axis=0, ddof=0), genes.std(axis=0, ddof=1)])
    z_scored = (np.abs(genes.mean(axis=0)) < 1e-3) & (np.abs(spreads - 1).min(axis=0) < 1e-3)
    min_maxed = (genes.min(axis=0) == 0) & (np.abs(genes.max(axis=0) - 1) < 1e-6)
    return bool(np.mean(z_scored | min_maxed) > 0.5)

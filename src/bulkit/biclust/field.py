"""The standardized matrix as the search sees it, with how likely each cell is if no bicluster holds it.

That likelihood is learned from the data, so skew, heavy tails and detection floors are no evidence of anything.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bulkit._core.compiled import vectorized
from bulkit._core.interrupts import holding_ctrl_c
from bulkit._core.types import Floats, Integers, Mask
from bulkit.biclust.background import centre_and_spread
from bulkit.biclust.neighbours import bounded_excerpt

Singles: TypeAlias = NDArray[np.float32]

LEAST_HANDICAP = 0.05  # where both kinds fit alike, a level is the simpler account
# While searching, a gene's own shape counts for more, which is safe. Members are then settled more boldly.
CAUTIOUS_POOLING, BOLD_POOLING = 150.0, 300.0

_BINS, _BIN_WIDTH = 301, 0.04  # on the asinh scale, so that bins widen in the tails
_OWN_BANDWIDTH, _POOLED_BANDWIDTH = 4.0, 1.5  # in bins
_KNEE = 1.5  # deviations beyond this many spreads count less and less for levels
_BARRED = 10.0  # nats per cell, more than any pattern gains


class Field(NamedTuple):
    """Deviations from the background, of which NaN hides one, and their log-density under it."""

    z: Singles
    log_density: Singles


class Outlook(NamedTuple):
    """What counts as ordinary."""

    pooling: float  # how many values of its own a gene needs to outweigh the shape that all genes share
    handicap: float  # what a coherent bicluster must gain per cell before it counts
    sample_spreads: Floats
    first_replicate: Integers  # of each sample; mostly the sample itself

    @property
    def repeats(self) -> Mask:
        """The samples that are replicates of an earlier one."""
        repeats: Mask = self.first_replicate != np.arange(len(self.first_replicate))
        return repeats

    def independent_share(self, samples: Integers) -> float:
        """Give the share of some samples that is left if replicates count once."""
        return len(set(self.first_replicate[samples].tolist())) / len(samples)


@dataclass(frozen=True)
class Fields:
    """A field for each kind of bicluster. Both give the same likelihood ratios, so their scores compare."""

    level: Field
    coherent: Field
    outlook: Outlook

    @classmethod
    def of(cls, z: Floats, outlook: Outlook) -> "Fields":
        """Build both fields from standardized values."""
        linear = np.ascontiguousarray(z, np.float32)
        log_density = _log_density(linear, outlook.pooling)
        # One wild value should neither make nor break a level. The stretch accounts for the change of variable.
        scaled = linear / np.float32(_KNEE)
        stretch = np.log1p(scaled * scaled) / 2
        level = Field(np.arcsinh(scaled) * np.float32(_KNEE), np.add(log_density, stretch, dtype=np.float32))
        # The bulk of a gene with two modes is ordinary, and so is the scatter of a quiet sample.
        for spread in (np.float32(1), outlook.sample_spreads.astype(np.float32)[:, None]):
            np.maximum(log_density, -((linear / spread) ** 2 + np.log(2 * np.pi * spread**2)) / 2, out=log_density)
        # Any two samples lie on a line, and so would their replicates.
        log_density[outlook.repeats] += _BARRED
        return cls(level, Field(linear, log_density + np.float32(outlook.handicap)), outlook)

    def copy(self) -> "Fields":
        """Give fields in which cells can be hidden without affecting these."""
        level, coherent = (Field(field.z.copy(), field.log_density.copy()) for field in (self.level, self.coherent))
        return replace(self, level=level, coherent=coherent)

    def hide(self, samples: Integers, genes: Integers) -> None:
        """Take a bicluster's cells out, and let its genes' other cells be their background.

        Otherwise genes that are up in some samples would be found again, as down in the others.
        """
        rest = self.coherent.z[:, genes].astype(np.float64)
        rest[samples] = np.nan
        new = Fields.of(rest - centre_and_spread(rest)[0], self.outlook)
        for whole, part in zip((*self.level, *self.coherent), (*new.level, *new.coherent), strict=True):
            whole[:, genes] = part


def shared_information(z: Floats | Singles) -> float:
    """Give the nats per cell that the leading principal components tell about the median gene, beyond chance.

    In real tissue almost any genes go together somewhat. A pattern has to be tighter than that to be a finding.
    """
    bounded = bounded_excerpt(z)
    bounded -= bounded.mean(axis=0)
    (n_samples, n_genes), components = bounded.shape, min(10, min(bounded.shape) // 5)
    axes = np.linalg.svd(bounded, full_matrices=False)[0][:, :components]
    explained = np.median(np.sum((axes.T @ bounded) ** 2, axis=0) / (np.sum(bounded**2, axis=0) + 1e-9))
    by_chance = components / n_samples * (1 + (n_samples / n_genes) ** 0.5) ** 2
    # Rounded, since the last digits depend on the threads of the linear algebra library.
    return round(float(np.log(max((1 - by_chance) / (1 - explained + 1e-9), 1))) / 2, 2)


@holding_ctrl_c()
def _log_density(z: Singles, pooling: float) -> Singles:
    """Smooth each gene's histogram, lean it on that of all genes, and read it at each cell."""
    seen = ~np.isnan(z)
    bins = np.clip(np.arcsinh(np.where(seen, z, 0)) / _BIN_WIDTH + _BINS / 2, 0, _BINS - 1).astype(np.int16)
    pooled = np.convolve(np.bincount(bins[seen], minlength=_BINS), _bell(_POOLED_BANDWIDTH), "same") + 1 / _BINS
    bins[~seen] = -1
    shares = _bin_shares(np.ascontiguousarray(bins.T), _bell(_OWN_BANDWIDTH), pooled / pooled.sum(), pooling)
    log_density: Singles = np.log(np.ascontiguousarray(shares.T) / _BIN_WIDTH) - np.log1p(z**2) / 2
    return log_density


def _bell(bandwidth: float) -> Floats:
    heights: Floats = np.exp(-((np.arange(-4 * bandwidth, 4 * bandwidth + 1) / bandwidth) ** 2) / 2)
    heights /= heights.sum()
    return heights


@vectorized
def _bin_shares(bins: NDArray[np.int16], bell: Floats, pooled: Floats, pooling: float) -> Singles:
    """Give, for each cell of genes by samples, its bin's share of the gene's smoothed histogram."""
    shares, histogram = np.empty(bins.shape, np.float32), np.empty(len(pooled) + len(bell))
    for gene in range(len(bins)):
        histogram[:], total = 0.0, pooling
        for position in bins[gene]:
            if position >= 0:
                total += 1
                window = histogram[position:]
                for distance in range(len(bell)):
                    window[distance] += bell[distance]
        for sample, position in enumerate(bins[gene]):
            shares[gene, sample] = (histogram[position + len(bell) // 2] + pooling * pooled[position]) / total
    return shares

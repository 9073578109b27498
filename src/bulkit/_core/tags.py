"""Following samples and genes through slicing, reordering and renaming, by their position in the input.

The scale is marked outside the history too, where it outlives joining and where scanpy finds it.
"""

from typing import NamedTuple

import numpy as np
from anndata import AnnData

from bulkit._core import slots
from bulkit._core.scale import LOG_BASES, SCALES, Scale
from bulkit._core.types import Integers


class Extent(NamedTuple):
    """Which of the input's samples and genes a matrix holds, in its order."""

    samples: Integers
    genes: Integers

    @classmethod
    def whole(cls, shape: tuple[int, int]) -> "Extent":
        """Cover a matrix that is itself the input."""
        return cls(np.arange(shape[0]), np.arange(shape[1]))

    def within(self, other: "Extent") -> "Extent":
        """Give the row and column of each sample and gene in ``other``; −1 where it has none."""
        return Extent(locate(self.samples, other.samples), locate(self.genes, other.genes))

    @property
    def complete(self) -> bool:
        """Whether :meth:`within` found every sample and gene."""
        return bool((self.samples >= 0).all() and (self.genes >= 0).all())


def locate(wanted: Integers, among: Integers) -> Integers:
    """Give the index in ``among`` of each wanted position; −1 where it is absent."""
    lookup = np.full(max(wanted.max(initial=0), among.max(initial=0)) + 1, -1, dtype=np.intp)
    lookup[among] = np.arange(len(among))
    return lookup[wanted]


def read_tags(adata: AnnData, input_shape: tuple[int, int]) -> Extent | None:
    """Read the positions; ``None`` if they are gone or repeat, as after joining studies."""
    found = []
    for tags, size in zip(
        (adata.obsm.get(slots.SAMPLE_TAGS), adata.varm.get(slots.GENE_TAGS)), input_shape, strict=True
    ):
        if not isinstance(tags, np.ndarray) or tags.ndim != 2 or tags.dtype.kind != "i" or not tags.size:
            return None
        positions = np.array(tags[:, 0], dtype=np.intp)
        if positions.min() < 0 or positions.max() >= size or np.bincount(positions).max() > 1:
            return None
        found.append(positions)
    return Extent(*found)


def write_tags(adata: AnnData, extent: Extent, scale: Scale) -> None:
    """Store the positions. The scale goes with each sample, because ``ad.concat`` keeps ``obsm`` and drops ``uns``."""
    codes = np.full(adata.n_obs, SCALES.index(scale))
    adata.obsm[slots.SAMPLE_TAGS] = np.column_stack([extent.samples, codes]).astype(np.int32)
    adata.varm[slots.GENE_TAGS] = extent.genes[:, None].astype(np.int32)


def tell_scanpy(adata: AnnData, scale: Scale) -> None:
    """Keep ``uns["log1p"]``, from which scanpy takes the base of fold changes, in step with the scale."""
    if scale in LOG_BASES:
        adata.uns["log1p"] = {"base": LOG_BASES[scale]}
    else:
        adata.uns.pop("log1p", None)


def tagged_scales(adata: AnnData) -> set[Scale]:
    """Give the known scales that the samples had when bulkit last saw them."""
    tags = adata.obsm.get(slots.SAMPLE_TAGS)
    if not isinstance(tags, np.ndarray) or tags.shape[1:] != (2,):
        return set()
    return {scale for code, scale in enumerate(SCALES) if scale != "unknown" and code in tags[:, 1]}

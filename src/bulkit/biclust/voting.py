"""Letting the biclusters that best overlap a gene set vote for their genes."""

from collections.abc import Sequence

import numpy as np

from bulkit._core.types import Integers
from bulkit.biclust.result import Bicluster


def overlaps(biclusters: Sequence[Bicluster], columns_of_genes: Sequence[Integers]) -> Integers:
    """Count the genes of a set that each bicluster holds. A gene may have several columns, and counts once."""
    columns = np.concatenate(columns_of_genes)
    owners = np.repeat(np.arange(len(columns_of_genes)), [len(own) for own in columns_of_genes])
    return np.array([len(np.unique(owners[np.isin(columns, found.genes)])) for found in biclusters], dtype=np.intp)


def voters(biclusters: Sequence[Bicluster], overlap: Integers, top: int) -> Integers:
    """Choose the ``top`` biclusters by overlap; among equals, those with fewer genes. None votes without overlap."""
    best = np.lexsort((np.array([len(found.genes) for found in biclusters]), -overlap))[:top]
    return best[overlap[best] > 0]


def count_votes(biclusters: Sequence[Bicluster], chosen: Integers, n_genes: int) -> Integers:
    """Give each gene a vote from each chosen bicluster that holds it."""
    votes = np.zeros(n_genes, np.intp)
    for index in chosen:
        votes[biclusters[index].genes] += 1
    return votes

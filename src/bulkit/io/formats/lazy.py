"""Stored matrices as Dask arrays, in chunks of whole samples."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
from anndata.experimental import read_dispatched
from scipy import sparse

from bulkit._core import slots
from bulkit._core.blocks import samples_per_chunk
from bulkit._core.errors import InputError
from bulkit.io import checksums
from bulkit.io.formats.opening import opened

_SLOTS = ("X", "raw", "obs", "var", "obsm", "varm", "obsp", "varp", "layers", "uns")


def open_lazily(store: Any, path: Path) -> ad.AnnData:
    """Read the annotation of an open .h5ad or .zarr, and leave the large matrices on disk."""
    try:
        import dask.array  # noqa: F401
    except ImportError as error:
        msg = "Reading lazily needs Dask. Install bulkit's `dask` extra (`pip install '.[dask]'` in its folder)."
        raise InputError(msg) from error

    large = ("X", "raw/X", f"obsm/{slots.INPUT}", *(f"layers/{name}" for name in store.get("layers", ())))
    dense = [store[key] for key in large if key in store and getattr(store[key], "ndim", None) == 2]
    checksums.check(path, store, except_values_of=dense)

    def read_part(read: Callable[[Any], Any], name: str, element: Any, **_: Any) -> Any:
        is_matrix = hasattr(element, "dtype") or "shape" in element.attrs
        return _chunked(element, path) if is_matrix and name.lstrip("/") in large else read(element)

    return ad.AnnData(**{slot: read_dispatched(store[slot], read_part) for slot in _SLOTS if slot in store})


def _chunked(element: Any, path: Path) -> Any:
    import dask.array as da
    from dask.base import tokenize

    is_dense = hasattr(element, "dtype")
    reader = _Rows(
        path,
        element.name.lstrip("/"),
        tuple(map(int, element.shape if is_dense else element.attrs["shape"])),
        (element if is_dense else element["data"]).dtype,
    )
    rows = samples_per_chunk(reader.shape[1])
    # Chunks that end where the stored ones do decompress nothing twice.
    if is_dense and element.chunks and element.chunks[0] <= rows:
        rows -= rows % element.chunks[0]
    empty = np.empty((0, 0), reader.dtype)
    name = f"read-{tokenize(str(path), element.name, path.stat().st_mtime_ns, rows)}"
    meta = empty if is_dense else sparse.csr_matrix(empty)
    return da.from_array(reader, (rows, -1), name=name, asarray=False, fancy=False, meta=meta, inline_array=True)


class _Rows:
    """A stored matrix that any process can slice, because it opens the file anew each time."""

    ndim = 2

    def __init__(self, path: Path, key: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.path, self.key, self.shape, self.dtype = path, key, shape, dtype
        self._version = self._stamp()

    def _stamp(self) -> int | None:
        holder = self.path / self.key if self.path.is_dir() else self.path
        return holder.stat().st_mtime_ns if holder.exists() else None

    def __getitem__(self, index: tuple[slice, slice]) -> Any:
        if self._stamp() != self._version:
            msg = f"{self.path.name} was changed or removed after it was opened lazily. Read it again."
            raise InputError(msg)
        with opened(self.path) as store:
            if not hasattr(element := store[self.key], "dtype"):
                return self._sparse_slice(element, index)
            checksums.check_rows(self.path, store, element, *index[0].indices(self.shape[0])[:2])
            return element[index]

    def _sparse_slice(self, element: Any, index: tuple[slice, slice]) -> Any:
        stored = ad.io.sparse_dataset(element)
        if stored.format == "csr":
            return sparse.csr_matrix(stored[index[0]])[:, index[1]]
        # Rows of a matrix stored by column are gathered from a few columns at a time.
        step = samples_per_chunk(self.shape[0])
        parts = [stored[:, start : start + step][index[0]] for start in range(0, self.shape[1], step)]
        return sparse.csr_matrix(sparse.hstack(parts))[:, index[1]]

"""AnnData's two file formats, .h5ad and .zarr, in the encodings of anndata 0.8 and later."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata.io import write_elem
from scipy import sparse

from bulkit._core import blocks, slots
from bulkit._core.errors import InputError
from bulkit._core.types import Matrix
from bulkit.io.writing.atomic import PathLike, atomic_file, atomic_folder, destination
from bulkit.io.writing.lazy import require_other_source, sample_chunks
from bulkit.io.writing.portable import Table

_ZARR_MARKS = (".zgroup", "zarr.json")
_CELLS_PER_ZARR_CHUNK = 1 << 20


def write_h5ad(study: Mapping[str, Any], path: PathLike) -> None:
    """Write the portable elements of a study as HDF5."""
    require_other_source(_leaves(study), destination(path))
    with atomic_file(path) as draft:
        try:
            with h5py.File(draft, "w") as file:
                _Hdf5Writer().write_study(file, study)
        except RuntimeError as error:  # how h5py reports a disk that is full when it closes the file
            raise OSError(str(error)) from error


def write_zarr(study: Mapping[str, Any], path: PathLike) -> None:
    """Write the portable elements of a study as Zarr, in its version 2, which every anndata reads."""
    import zarr

    require_replaceable_store(destination(path))
    require_other_source(_leaves(study), destination(path))
    with atomic_folder(path) as draft:
        root = zarr.open_group(draft, mode="w", zarr_format=2)
        _ZarrWriter().write_study(root, study)
        zarr.consolidate_metadata(root.store)


def require_replaceable_store(target: Path) -> None:
    """Refuse to put a Zarr store in the place of a folder that holds something else."""
    if target.is_dir() and any(target.iterdir()) and not any((target / mark).exists() for mark in _ZARR_MARKS):
        msg = f"{str(target)!r} is a folder with other files than a Zarr store's. Choose another name."
        raise InputError(msg)


def _leaves(element: Any) -> Iterator[Any]:
    if isinstance(element, Mapping):
        for item in element.values():
            yield from _leaves(item)
    else:
        yield element


def _encoding(name: str, version: str = "0.2.0") -> dict[str, Any]:
    return {"encoding-type": name, "encoding-version": version}


class _Writer(ABC):
    """The layout that both formats share. A study has dozens of small entries, for which ``write_elem`` is slow."""

    def write_study(self, root: Any, study: Mapping[str, Any]) -> None:
        root.attrs.update(_encoding("anndata", "0.1.0"))
        for key, element in study.items():
            self.write(root, key, element)
        if "raw" in study:
            root["raw"].attrs.update(_encoding("raw", "0.1.0"))

    def write(self, parent: Any, key: str, element: Any) -> None:
        if isinstance(element, Table):
            layout = {"_index": element.index_key, "column-order": list(element.columns)}
            columns = {element.index_key: element.labels, **element.columns}
            self._write_group(parent, key, columns, _encoding("dataframe") | layout)
        elif isinstance(element, Mapping):
            self._write_group(parent, key, element, _encoding("dict", "0.1.0"))
        elif isinstance(element, pd.Categorical):
            parts = {"codes": element.codes, "categories": element.categories.to_numpy()}
            self._write_group(parent, key, parts, _encoding("categorical") | {"ordered": bool(element.ordered)})
        elif _is_dense_matrix(element):
            self.write_matrix(parent, key, element)
        else:
            self.write_other(parent, key, element)

    def _write_group(self, parent: Any, key: str, members: Mapping[str, Any], attributes: dict[str, Any]) -> None:
        group = self.new_group(parent, key, attributes)
        for name, member in members.items():
            self.write(group, name, member)

    @abstractmethod
    def new_group(self, parent: Any, key: str, attributes: dict[str, Any]) -> Any: ...

    @abstractmethod
    def write_matrix(self, parent: Any, key: str, values: Matrix) -> None: ...

    @abstractmethod
    def write_other(self, parent: Any, key: str, element: Any) -> None: ...


class _Hdf5Writer(_Writer):
    def __init__(self) -> None:
        self.written: dict[int, Any] = {}

    def new_group(self, parent: Any, key: str, attributes: dict[str, Any]) -> Any:
        group = parent.create_group(key)
        # rhdf5 cannot read the enumeration that h5py makes of a Boolean attribute.
        group.attrs.update({name: int(value) if type(value) is bool else value for name, value in attributes.items()})
        return group

    def write_matrix(self, parent: Any, key: str, values: Matrix) -> None:
        if id(values) in self.written:  # the counts are often the kept input itself
            parent[key] = self.written[id(values)]
            return
        array = self.written[id(values)] = parent.create_dataset(key, values.shape, values.dtype)
        array.attrs.update(_encoding("array"))
        for span, chunk in sample_chunks(values):
            array[span] = chunk

    def write_other(self, parent: Any, key: str, element: Any) -> None:
        if encoding := _plain_encoding(element):
            dtype = h5py.string_dtype() if encoding.startswith("string") else None
            parent.create_dataset(key, data=element, dtype=dtype).attrs.update(_encoding(encoding))
        else:
            write_elem(parent, key, element)


class _ZarrWriter(_Writer):
    def new_group(self, parent: Any, key: str, attributes: dict[str, Any]) -> Any:
        return parent.create_group(key, attributes=attributes)

    def write_matrix(self, parent: Any, key: str, values: Matrix) -> None:
        rows = blocks.samples_per_chunk(values.shape[1], None if blocks.is_lazy(values) else _CELLS_PER_ZARR_CHUNK)
        array = self._new_array(parent, key, values, "array", chunks=(min(rows, values.shape[0]), values.shape[1]))
        if blocks.is_lazy(values):
            for span, chunk in sample_chunks(values):
                array[span] = chunk
        else:
            array[...] = values  # given all chunks at once, zarr compresses them on every core

    def write_other(self, parent: Any, key: str, element: Any) -> None:
        if (encoding := _plain_encoding(element)) in {"array", "numeric-scalar"} and element.size:
            self._new_array(parent, key, element, encoding)[...] = element
        else:
            write_elem(parent, key, element)

    def _new_array(self, parent: Any, key: str, like: Any, encoding: str, chunks: Any = "auto") -> Any:
        # Zarr reads a missing chunk as zeros. With all of them written, a reader can tell that one was lost.
        settings = {
            "attributes": _encoding(encoding) | {slots.ALL_CHUNKS: True},
            "config": {"write_empty_chunks": True},
        }
        return parent.create_array(key, shape=like.shape, dtype=like.dtype, chunks=chunks, **settings)


def _plain_encoding(element: Any) -> str:
    if isinstance(element, np.ndarray) and not element.dtype.names:
        return "string-array" if element.dtype == object else "array"
    return "string" if isinstance(element, str) else "numeric-scalar" if isinstance(element, np.generic) else ""


def _is_dense_matrix(element: Any) -> bool:
    dense = isinstance(element, np.ndarray) or (blocks.is_lazy(element) and not sparse.issparse(element._meta))
    return dense and element.ndim == 2 and element.dtype.kind in "iuf" and element.size > 0

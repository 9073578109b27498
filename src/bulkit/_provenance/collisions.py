"""What a result may be stored over: an earlier one of its own kind, and nothing else."""

import inspect
from collections.abc import Container, Iterable, Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkit._core.errors import InputError
from bulkit._core.slots import Slot
from bulkit._provenance.history import History
from bulkit._provenance.records import Record


def entries_to_rescue(
    adata: AnnData, history: History, record: Record, results: Iterable[tuple[Slot, object]]
) -> dict[Slot, str]:
    """Find a free name for each entry of the user's that a result would overwrite.

    Raises
    ------
    InputError
        If it would overwrite another kind of bulkit's results, which cannot move: the history knows it by its key.
    """
    ours, rescued = history.written_slots(), {}
    for slot, new in results:
        if not slot.exists(adata):
            continue
        old, writer = slot.read(adata), history.writer_of(slot)
        # A history that was replaced leaves no writers, and scanpy may have stored its own version since.
        is_own = _has_usual_key(record) if writer is None else history.steps[writer].name == record.name
        if slot not in ours:
            if not _is_superseded(slot, old, new, record):
                rescued[slot] = free_name(slot.key, getattr(adata, slot.container))
        elif not (is_own or _have_one_form(old, new)):
            maker = "another step" if writer is None else f"`bk.{history.steps[writer].name}`"
            msg = f"{slot} holds a result of {maker}, which would be lost. Choose another `key_added`, or delete it."
            raise InputError(msg)
    return rescued


def free_name(key: str, taken: Container[str]) -> str:
    """Give the name under which what was at ``key`` is kept."""
    name = f"{key}_original"
    while name in taken:
        name += "_original"
    return name


def _is_superseded(slot: Slot, old: object, new: object, record: Record) -> bool:
    """Tell whether an entry that the history does not know is the same kind of result, as scanpy's or from a join."""
    if slot.container in {"obs", "var"}:
        return pd.Series(old).reset_index(drop=True).equals(pd.Series(new).reset_index(drop=True))
    # One array looks like another, so only a usual key, such as X_pca, tells what it holds.
    return _have_one_form(old, new) and (_has_usual_key(record) or not isinstance(new, np.ndarray))


def _has_usual_key(record: Record) -> bool:
    key = inspect.signature(record.definition.function).parameters.get("key_added")
    return key is None or record.parameters.get("key_added", key.default) == key.default


def _have_one_form(old: object, new: object) -> bool:
    """Compare the fields, of which options add some, or else the kind of values."""
    if isinstance(new, Mapping | pd.DataFrame):
        if not isinstance(old, Mapping if isinstance(new, Mapping) else pd.DataFrame):
            return False
        return len(set(old) & set(new)) == min(len(old.keys()), len(new.keys())) > 0
    return hasattr(old, "dtype") and old.dtype.kind == getattr(new, "dtype", np.dtype(object)).kind

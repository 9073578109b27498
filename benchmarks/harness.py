"""What a benchmark case is made of, and the inputs that cases share.

A module in ``cases/`` has ``cases(workload)``, which yields a :class:`Case` for each thing that it
times on that workload. Cases of a fixed size, or on real data, belong to the workload named "fixed".
"""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import bulkit as bk


@dataclass
class Contender:
    """One way to do a job. ``prepare`` is not timed, runs before every repeat, and its result goes to ``run``."""

    run: Callable[[Any], Any]
    prepare: Callable[[], Any] = lambda: None


@dataclass
class Case:
    """Ours beside its peers. ``agree(our_result, peer_result)`` tells whether they gave the same answer."""

    name: str
    ours: Contender
    peers: dict[str, Contender]
    agree: Callable[[Any, Any], bool] | None  # None where the answers differ by design
    target: float = 1.0  # how many times as fast as the fastest peer we aim to be
    spare_seconds: float = 0.0  # a target in seconds: how much longer than that, or than nothing, we may take


@dataclass
class Workload:
    """A simulated study of some size, held in some way: dense, sparse, column-major, float32, missing or groups."""

    name: str
    shape: tuple[int, int]
    folder: Path  # for scratch files
    form: str = "dense"

    @cached_property
    def _counts(self) -> AnnData:
        adata = bk.datasets.simulate(*self.shape, batch_sd=0.3, rng=2027)
        if self.form == "groups":
            adata.obs["condition"] = pd.Categorical([f"group{i // 2 % 20:02}" for i in range(adata.n_obs)])
        if self.form == "sparse":
            adata.X *= np.random.default_rng(0).random(self.shape) < 0.2
        return adata

    @cached_property
    def _logged(self) -> np.ndarray:
        counts = self._counts.X
        logged = np.log2(counts / counts.sum(axis=1, keepdims=True) * 1e6 + 1)
        if self.form == "missing":
            logged[np.random.default_rng(0).random(self.shape) < 0.02] = np.nan
        return logged

    def _study(self, values: np.ndarray) -> AnnData:
        hold = {"sparse": sparse.csr_matrix, "column-major": np.asfortranarray, "float32": np.float32}
        return AnnData(hold.get(self.form, np.array)(values), self._counts.obs.copy(), self._counts.var[[]].copy())

    def counts(self) -> AnnData:
        """Give fresh counts without a history; ``obs`` has ``condition`` and ``batch``."""
        return self._study(self._counts.X)

    def logged(self) -> AnnData:
        """Give fresh log2 CPM, as in the middle of an analysis: the scale is declared and a history exists."""
        adata = self._study(self._logged)
        bk.pp.set_scale(adata, "log2")
        return adata

    @cached_property
    def csv(self) -> tuple[Path, Path]:
        """The counts as a CSV of genes by samples, and their sample sheet."""
        import polars as pl

        paths = self.folder / f"{self.name}-counts.csv", self.folder / f"{self.name}-samples.csv"
        table = pl.from_numpy(self._counts.X.T.astype(np.int64), list(self._counts.obs_names), orient="row")
        table.insert_column(0, pl.Series("gene", list(self._counts.var_names))).write_csv(paths[0])
        self._counts.obs.to_csv(paths[1], index_label="sample")
        return paths


def real_data() -> Path:
    """Give the folder of public data sets."""
    return Path(os.environ["BULKIT_TEST_DATA"])


@cache
def r_session() -> Any:
    """Give the R session that all cases share."""
    from bulkit.r._session import Session

    return Session()


def in_r(code: str, values: Callable[[], dict[str, Any]] = dict) -> Contender:
    """Time R code. The ``values`` cross to R beforehand, and packages load in the warm-up run."""

    def prepare() -> dict[str, Any]:
        return {name: r_session().run("value", value=value) for name, value in values().items()}

    return Contender(lambda sent: r_session().evaluate(code, **sent), prepare)


def step(run: Callable[[AnnData], Any], study: Callable[[], AnnData]) -> Contender:
    """Time a call that changes a fresh study; the result is that study."""
    return Contender(lambda adata: (run(adata), adata)[1], study)


def process(*command: object) -> Contender:
    """Time a whole process, and give what it printed. "python" and "bulkit" are this environment's."""
    program = {"python": [sys.executable], "bulkit": [sys.executable, "-m", "bulkit"]}.get(command[0], [command[0]])
    words = [str(word) for word in [*program, *command[1:]]]
    return Contender(lambda _: subprocess.run(words, check=True, capture_output=True, text=True).stdout)


def close(ours: Any, theirs: Any, tolerance: float = 1e-8) -> bool:
    """Tell whether two arrays agree within a share of the largest value."""
    ours, theirs = (np.asarray(x.toarray() if sparse.issparse(x) else x, dtype=float) for x in (ours, theirs))
    bound = tolerance * np.abs(theirs[np.isfinite(theirs)]).max()
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=bound, equal_nan=True)

"""One way in to the three methods."""

import numpy as np

from bulkit._core.arguments import require_count, require_number
from bulkit._core.errors import InputError, require_choice
from bulkit._core.types import Floats
from bulkit.biclust.residue import mean_squared_residue
from bulkit.biclust.result import Bicluster

METHODS = ("auto", "cheng_church", "cheng_church_extended")
MOST_ASKED_FOR = 1000

_DEFAULT_COUNT = 10
_DEFAULT_DELTA_SHARE = 0.25  # of the whole matrix's H, near what Cheng and Church chose for their two data sets


def check_settings(method: str, n: int | None, delta: float | None) -> None:
    """Refuse settings that the method cannot use."""
    require_choice("method", method, METHODS)
    if n is not None:
        require_count("n", n, high=MOST_ASKED_FOR)
    if delta is not None:
        require_number("delta", delta, low=0)
        if method == "auto":
            msg = 'The method "auto" learns each bicluster\'s residue. Leave out `delta`, or use a Cheng-Church method.'
            raise InputError(msg)


def default_delta(values: Floats) -> float:
    """Give a ``delta`` that follows the scale of the values, to three digits."""
    return float(f"{_DEFAULT_DELTA_SHARE * mean_squared_residue(values):.3g}")


def find_biclusters(
    values: Floats, method: str = "auto", *, n: int | None = None, delta: float | None = None, rng: int = 0
) -> list[Bicluster]:
    """Bicluster a matrix of samples by genes, best first."""
    check_settings(method, n, delta)
    generator = np.random.default_rng(rng)
    # The methods are imported here, since they load the compiler.
    if method == "auto":
        from bulkit.biclust.auto import auto

        return auto(values, n, generator)
    from bulkit.biclust.cheng_church import cheng_church
    from bulkit.biclust.extended import cheng_church_extended

    search = cheng_church if method == "cheng_church" else cheng_church_extended
    found = search(values, n or _DEFAULT_COUNT, default_delta(values) if delta is None else float(delta), generator)
    return sorted(found, key=lambda one: -one.size)

"""Finding where a matrix stands in the history, or starting a new history where it does not."""

from dataclasses import dataclass

from anndata import AnnData

from bulkit._core import access, slots
from bulkit._core.errors import InputError, listing
from bulkit._core.fingerprint import Fingerprint
from bulkit._core.history import History, State
from bulkit._core.scale import LOG_BASES, Scale, infer_scale
from bulkit._core.survey import Survey
from bulkit._core.tags import Extent, read_tags, tagged_scales


@dataclass
class Source:
    """A matrix and its place in the history. Finding it changes nothing in the AnnData."""

    history: History
    extent: Extent
    state: int
    survey: Survey
    new_input: Survey | None = None  # set if the history starts here
    restart_reason: str | None = None  # set if it replaces another

    @property
    def scale(self) -> Scale:
        """The scale of the matrix."""
        return self.history.states[self.state].scale


def find_source(adata: AnnData, layer: str | None = None, *, declared: Scale | None = None) -> Source:
    """Place ``X`` or a layer in the history. A new history starts on the ``declared`` scale, if one is given."""
    survey = Survey(access.matrix(adata, layer))
    in_x = survey if layer is None or adata.X is None else Survey(access.matrix(adata))
    source = _resume(adata, in_x, declared)
    if in_x is not survey:
        history = source.history
        state = history.find_state(survey, source.extent, layer)
        if state is None:
            state = len(history.states)
            scale = infer_scale(survey.values)
            scale = "counts" if layer == slots.COUNTS and scale in {"unknown", "linear"} else scale
            history.states.append(State(scale, Fingerprint.of(survey, source.extent), layer))
        source.state, source.survey = state, survey
    return source


def new_history(adata: AnnData, survey: Survey, scale: Scale) -> History:
    """Start a history whose input is the surveyed matrix."""
    fingerprint = Fingerprint.of(survey, Extent.whole(adata.shape))
    return History([str(name) for name in adata.obs_names], adata.n_vars, [State(scale, fingerprint)])


def _resume(adata: AnnData, survey: Survey, declared: Scale | None) -> Source:
    old = History.load(adata)
    extent = read_tags(adata, old.input_shape) if old else None
    state = old.find_state(survey, extent, None) if old and extent else None
    if old and old.steps and extent and state is not None:
        old.current = state
        return Source(old, extent, state, survey)

    if declared is None:
        declared = old.states[state].scale if old and state is not None else _foreign_scale(adata, survey)
    history = new_history(adata, survey, declared)
    reason = None
    if old and old.steps:
        present = old.present_samples(adata)
        history.inherited, history.outlived = old.written_slots(), old.slots_that_saw_others(present)
        reason = "X was changed outside bulkit" if extent else "Samples or genes were joined or repeated"
    elif slots.INPUT in adata.obsm:
        reason = "The history is missing, as after `ad.concat`"
    return Source(history, Extent.whole(adata.shape), 0, survey, survey, reason)


def _foreign_scale(adata: AnnData, survey: Survey) -> Scale:
    """Tell the scale of values that bulkit did not make, helped by what scanpy or an earlier history left."""
    earlier = tagged_scales(adata)
    if isinstance(logged := adata.uns.get("log1p"), dict):
        base = logged.get("base") or LOG_BASES["ln"]
        return infer_scale(survey.values, next((log for log in LOG_BASES if LOG_BASES[log] == base), "unknown"))
    if len(earlier) > 1:
        msg = (
            f"The samples were on different scales ({listing(sorted(earlier))}) when they were joined. "
            "Join the studies at the same stage or, if X is on one scale now, declare it with `bk.pp.set_scale`."
        )
        raise InputError(msg)
    return infer_scale(survey.values, next(iter(earlier), "unknown"))

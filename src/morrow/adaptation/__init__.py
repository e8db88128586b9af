"""Ways to repair a model from new rows. Listing one here enrols it in the command, `auto` and the tests."""

from morrow.adaptation.base import Method
from morrow.adaptation.centroid import Centroid
from morrow.adaptation.class_shift import ClassShift
from morrow.adaptation.keep import Keep
from morrow.adaptation.label_shift import LabelShift
from morrow.adaptation.refit import Refit
from morrow.adaptation.subspace import Clustered, Subspace, Unbounded, UnboundedUnsupervised, Unsupervised
from morrow.errors import InputError, listing, quote

_LISTED = (
    Keep,
    Refit,
    Centroid,
    LabelShift,
    Unsupervised,
    Subspace,
    UnboundedUnsupervised,
    Unbounded,
    Clustered,
    ClassShift,
)
METHODS: dict[str, Method] = {kind.name: kind() for kind in _LISTED}
KEEP, REFIT, AUTO = Keep.name, Refit.name, "auto"


def require(name: str) -> None:
    if name != AUTO and name not in METHODS:
        raise InputError(f"There is no method {quote(name)}. Use one of {listing([*METHODS, AUTO], 20)}.")

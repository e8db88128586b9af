"""The methods that repair a model from new rows. Listing one here adds it to the command, `--shots` and the tests."""

from morrow.adaptation.base import Method
from morrow.adaptation.centroid import Centroid
from morrow.adaptation.class_shift import ClassShift
from morrow.adaptation.combined import Combined
from morrow.adaptation.continued import Continued
from morrow.adaptation.keep import Keep
from morrow.adaptation.label_shift import LabelShift
from morrow.adaptation.refit import Refit
from morrow.adaptation.subspace import Clustered, Subspace, Unbounded, UnboundedUnsupervised, Unsupervised
from morrow.adaptation.update import Update
from morrow.data.corpus import Corpus
from morrow.errors import InputError, listing, quote

_ALIGNMENTS = (Unsupervised, Subspace, UnboundedUnsupervised, Unbounded, Clustered)
_LISTED = (Keep, Update, Refit, Centroid, LabelShift, *_ALIGNMENTS, ClassShift, Combined, Continued)
METHODS: dict[str, Method] = {kind.name: kind() for kind in _LISTED}
KEEP, UPDATE, REFIT, COMBINED, CONTINUE = Keep.name, Update.name, Refit.name, Combined.name, Continued.name
AUTO = "auto"


def usable_methods(history: Corpus, has_new_labels: bool, can_continue: bool = False) -> list[str]:
    """Return the methods that can be scored. Stacking applies to labels, so it is of no use for spans alone."""
    methods = [each for each in METHODS.values() if has_new_labels or not each.needs_labels]
    methods = [each for each in methods if not each.trains_encoder or (can_continue and has_new_labels)]
    return [each.name for each in methods if history.label_names or not each.is_stacked]


def require(name: str) -> None:
    if name != AUTO and name not in METHODS:
        raise InputError(f"There is no method {quote(name)}. Use one of {listing([*METHODS, AUTO], 20)}.")

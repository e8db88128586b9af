"""Learners fit a model to weighted past rows. Listing one here adds it to the commands and the shared tests."""

from morrow.errors import InputError, listing, quote
from morrow.learners.base import Learner
from morrow.learners.finetune.learner import FinetuneLearner
from morrow.learners.frozen.learner import FrozenLearner

LEARNERS: dict[str, type[Learner]] = {kind.name: kind for kind in (FrozenLearner, FinetuneLearner)}


def learner_named(name: str, may_tune: bool = False) -> type[Learner]:
    """Return the named learner. `auto` means `finetune` if the data and the preset call for it, and else `frozen`."""
    if name == "auto":
        return FinetuneLearner if may_tune else FrozenLearner
    if name not in LEARNERS:
        raise InputError(f"--learner cannot be {quote(name)}. Use one of {listing(['auto', *LEARNERS])}.")
    return LEARNERS[name]

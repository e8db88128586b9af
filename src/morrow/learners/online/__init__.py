"""Updates any learner's model as labels arrive, at a cost that follows their number. See docs/online.md."""

from morrow.learners.online.model import OnlineModel

__all__ = ["OnlineModel"]

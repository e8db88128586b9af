"""How an update reacts to rows that are no fair sample of the traffic, such as corrections."""

from typing import NamedTuple

from morrow.learners.online.reaction import MIN_TEXTS


class Anchoring(NamedTuple):
    """Fixed weights take the place of learned ones, and the model's answers to some earlier rows are held in place."""

    rows: int  # the number of those rows, the anchors
    anchor_ridge: float  # the noise variance that the labels' regression assumes for an anchor; more holds less
    label_weight: float  # of the correction to the labels' logits
    span_ridge: float  # the penalty in the spans' regression
    span_weight: float
    min_texts: int  # the distinct texts that a new label or slot needs before it is predicted


# Feedback may be wrong or mistyped, so it gets a smaller reaction than the labels that a user gives to `adapt`.
FOR_FEEDBACK = Anchoring(768, anchor_ridge=1.5, label_weight=5, span_ridge=0.5, span_weight=3, min_texts=MIN_TEXTS)
FOR_REPAIR = Anchoring(256, anchor_ridge=7, label_weight=7, span_ridge=0.15, span_weight=7, min_texts=1)

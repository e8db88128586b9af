"""The fine-tuned learner: the joint intent and slot model of Gaspers et al., and its training."""

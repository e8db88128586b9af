"""The frozen learner: n-grams and a pretrained encoder's vectors under linear heads."""

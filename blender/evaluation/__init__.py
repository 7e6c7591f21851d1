"""Held-out scores: splits, cross-validation, intervals, and what each model adds."""

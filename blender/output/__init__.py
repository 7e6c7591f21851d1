"""The submission, the recipe and the run folder."""

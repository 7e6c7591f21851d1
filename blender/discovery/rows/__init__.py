"""Which rows each table describes, and how they are matched to the labels' or the submission's."""

"""What the numbers mean: the task, each column's class, each side's scale, and the submission's form."""

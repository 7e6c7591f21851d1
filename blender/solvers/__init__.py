"""The numerics that methods share. They see arrays and batches, never files or a console."""

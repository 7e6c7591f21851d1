"""Which tables and columns belong to one model, and what it is called."""

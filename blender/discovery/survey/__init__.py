"""The tables on offer, and what their names say."""

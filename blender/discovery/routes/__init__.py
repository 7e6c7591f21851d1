"""The ways in: paths and blend.toml, objects in memory, and a recipe. `settings.py` is the way back to blend.toml."""

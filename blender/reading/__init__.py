"""From files, or arrays in memory, to a Library. docs/folders.md explains the rules.

`folder` and `memory` each produce a `Found`: who the models are, with rows aligned. `assemble` gives it meaning.
"""

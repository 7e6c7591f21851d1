"""A manifest as the options that state it, which is what `blend init` writes."""

from __future__ import annotations

from typing import Any

from blender.core.manifest import Manifest, ModelEntry, Source


def as_options(manifest: Manifest) -> dict[str, Any]:
    """Under their names in blend.toml. With these, discovery has nothing left to guess."""
    task, form, options = manifest.task, manifest.form, dict[str, Any]()
    options["paths"] = [manifest.features["test"].file] if "test" in manifest.features else []
    if manifest.labels:
        options["train"] = _one_or_several([_source(source) for source in manifest.labels])
    if manifest.sample:
        options["sample"] = manifest.sample
    options["task"] = {"kind": task.kind, "targets": list(task.targets)}
    if task.classes:
        options["task"]["classes"] = list(task.classes)
    rows = manifest.test_rows
    if rows and (rows.file != manifest.sample or rows.ids_from):
        options["submission"] = {
            "columns": list(form.columns),
            "copied": list(form.id_columns),
            "header": form.header,
            "separator": form.separator,
            "long": form.long,
            "rows": _source(rows),
        }
    options["models"] = {model.name: _model(model) for model in manifest.models}
    return options


def _model(model: ModelEntry) -> dict[str, Any]:
    stated: dict[str, Any] = {}
    for side, entry in model.sides.items():
        stated[side] = _one_or_several([_source(source) for source in entry.sources])
    scales = {f"{side}-scale": str(entry.scale) for side, entry in model.sides.items()}
    if len(set(scales.values())) == 1:
        return stated | {"scale": scales.popitem()[1]}
    return stated | scales


def _source(source: Source) -> dict[str, Any]:
    """`id` is written even when it is empty, since that says that rows are matched by position."""
    stated = {"file": source.file, "id": source.id} | source.model_dump(by_alias=True, exclude_defaults=True)
    return {key: _one_or_several(list(value)) if isinstance(value, tuple) else value for key, value in stated.items()}


def _one_or_several(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items

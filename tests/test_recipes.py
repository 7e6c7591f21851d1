"""Stored recipes keep opening, and a damaged one is refused in words."""

import copy
import hashlib
import json
import random
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data import make

import blender
from blender.output import recipe
from blender.output.recipe.document import checksum
from blender.output.recipe.migration import from_format_1

FIXTURES = Path(__file__).parent / "recipes"
CASES = sorted(f"{folder.parent.name}/{folder.name}" for folder in FIXTURES.glob("v*/*"))
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    3,
    10**30,
    0.5,
    -1e308,
    1e308,
    "",
    "rank",
    "x" * 50,
    [],
    [0],
    [[1.0]],
    {},
    {"array": "x"},
]
DELETED = object()
RECIPE = Path("run/recipe.json")


def copied(case):
    """The fixture in the working folder, and its recipe's content."""
    shutil.copytree(FIXTURES / case, ".", dirs_exist_ok=True)
    return json.loads(RECIPE.read_text())


def edited(content, place, value):
    content = copy.deepcopy(content)
    parent = reduce(getitem, place[:-1], content)
    if value is DELETED:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return content


def store(content, mend_checksum=False):
    """With its checksum mended, only the schema stands between a fault and the blend."""
    if mend_checksum and "checksum" in content:
        content = content | {"checksum": checksum(content)}
    RECIPE.write_text(json.dumps(content))


def places(value, place=()):
    """Of every value, but of a list only its first two items."""
    keys = value if isinstance(value, dict) else range(min(len(value), 2)) if isinstance(value, list) else ()
    for key in keys:
        yield (*place, key)
        yield from places(value[key], (*place, key))


def refusal():
    with pytest.raises(blender.BlendError) as caught:
        blender.apply("run", "submissions")
    return str(caught.value)


def test_every_format_version_has_fixtures():
    assert {case.split("/")[0] for case in CASES} == {f"v{n + 1}" for n in range(recipe.FORMAT_VERSION)}


@pytest.mark.parametrize("case", CASES)
def test_stored_recipes_give_the_same_submission(case):
    copied(case)
    folder = blender.apply("run", "submissions").save()
    for run in (folder, blender.apply(folder, "submissions").save()):
        pd.testing.assert_frame_equal(pd.read_csv(run / "submission.csv"), pd.read_csv("run/submission.csv"), rtol=1e-6)


def test_a_run_of_format_1_is_listed_and_left_as_it_is(cli):
    copied("v1/rank")
    old = shutil.copytree("run", Path("blends/001-rank"))
    assert cli("apply", old, "submissions").status == 0
    first, second = cli("runs", "--leaderboard", "1", "0.75", "--json").json["runs"]
    assert (first["method"], first["leaderboard"], first["problem"]) == ("rank", 0.75, None)
    assert (second["nearest"], second["likeness"]) == ("001-rank", 1)
    assert (old / "recipe.json").read_bytes() == RECIPE.read_bytes()


@pytest.mark.parametrize(
    ("method", "metric", "options", "custom"),
    [
        ("auto", "auc", {"metric": "auc"}, False),
        ("auto", "auc", {"metric": "<auc>"}, True),
        ("apply", "map@3", {}, False),
        ("apply", "mine", {}, True),
        ("apply", None, {}, False),
    ],
)
def test_the_migration_tells_a_function_from_a_named_metric(method, metric, options, custom):
    assert from_format_1({"method": method, "metric": metric, "options": options})["custom_metric"] is custom


def test_a_formatter_does_not_damage_a_recipe():
    content = copied("v2/stack")
    before = blender.apply("run", "submissions").submission
    RECIPE.write_bytes(json.dumps(content, indent=4, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig"))
    assert blender.apply("run", "submissions").submission.equals(before)


def test_a_plausible_edit_is_refused():
    store(edited(copied("v2/auto"), ("procedure", "decision", "thresholds", "values"), [[0.123]]))
    assert "a value was changed after the run" in refusal()


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(
    ("case", "place", "value", "words"),
    [
        ("rank", ("version",), 99, "Upgrade submission-blender"),
        ("rank", ("format",), "other", "is not a recipe"),
        ("rank", ("metric",), "aucc", "there is no metric 'aucc'"),
        ("rank", ("procedure", "blend", "space", "name"), "rnak", "procedure.blend.space.name: it should be"),
        ("rank", ("procedure", "blend", "type"), "Popen", "procedure.blend: "),
        ("rank", ("procedure", "blend", "weights", "values"), [0.5, 0.5], "its shape is (2), and should be (3)"),
        ("rank", ("procedure", "blend", "weights", "values"), [1, 1, 1], "should sum to 1"),
        ("rank", ("procedure", "blend", "wieghts"), 1, "procedure.blend.wieghts: there is no such key"),
        ("rank", ("procedure", "decision"), DELETED, "procedure.decision: the key is missing"),
        ("rank", ("procedure", "members", "values"), [0, 1, 7], "from 0 to 2"),
        ("rank", ("models", 0, "weight"), 0.9, "models[0].weight: it differs"),
        ("rank", ("form", "outputs"), [1], "form.outputs"),
        ("rrf", ("procedure", "blend", "depth"), 10**9, "procedure.blend.depth"),
        ("auto", ("procedure", "blend", "stages", 0, "forest", "depth"), 10**9, "stages[0].forest.depth"),
        ("auto", ("procedure", "blend", "stages", 0, "forest", "depth"), 1, "not within 1 steps"),
        ("auto", ("procedure", "blend", "stages", 0, "forest", "children", "values", 1), [0, 0], "forest.children"),
    ],
)
def test_a_fault_is_named_with_its_place(version, case, place, value, words):
    store(edited(copied(f"{version}/{case}"), place, value), mend_checksum=True)
    message = refusal()
    assert str(RECIPE) in message and words in message


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: "",
        lambda text: "[" * 100_000,
        lambda text: text.replace('"version": 2', '"version": 2, "version": 2'),
        lambda text: text.replace('"version": 2', '"version": 1'),
        lambda text: text.replace('"floor": 0.0', '"floor": NaN'),
    ],
)
def test_damaged_text_is_refused(damage):
    copied("v2/rank")
    RECIPE.write_text(damage(RECIPE.read_text()))
    assert str(RECIPE) in refusal()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # a coefficient of 1e308 overflows
@pytest.mark.parametrize("case", CASES)
def test_random_edits_give_a_refusal_or_a_submission(case):
    """Never another exception; and under a checksum, never anything but a refusal."""
    content, draw = copied(case), random.Random(case)
    for place in draw.sample(list(places(content)), 40):
        changed = edited(content, place, draw.choice([*ODD_VALUES, DELETED]))
        if "checksum" in content and json.dumps(changed) != json.dumps(content):
            store(changed)
            assert str(RECIPE) in refusal()
        store(changed, mend_checksum=True)
        try:
            blender.apply("run", "submissions").save()
        except blender.BlendError:
            continue


def test_a_damaged_arrays_file_is_refused(monkeypatch):
    monkeypatch.setattr("blender.output.recipe.arrays.MAX_INLINE_VALUES", 10)
    data, arrays = make(), Path("run/arrays.npz")
    result = data.blend("auc")
    result.save().rename("run")
    assert np.array_equal(blender.apply("run", test=data.test).predictions, result.predictions)
    content, whole, draw = json.loads(RECIPE.read_text()), arrays.read_bytes(), random.Random(0)

    def with_hash_mended():
        store(content | {"arrays_sha256": hashlib.sha256(arrays.read_bytes()).hexdigest()}, mend_checksum=True)

    arrays.write_bytes(whole[:-1])
    assert "arrays.npz is missing or has changed" in refusal()
    np.savez(arrays, array0=np.array([{}]))
    with_hash_mended()
    assert "arrays.npz is damaged: it holds an array of object" in refusal()
    for _ in range(200):
        place = draw.choice([draw.randrange(200), len(whole) - 1 - draw.randrange(600), draw.randrange(len(whole))])
        arrays.write_bytes(whole[:place] + draw.randbytes(1) + whole[place + 1 :])
        with_hash_mended()
        try:
            replayed = blender.apply("run", test=data.test)
        except blender.BlendError as error:
            assert "arrays.npz" in str(error)
        else:  # a byte that a zip's reader has no use for
            assert np.array_equal(replayed.predictions, result.predictions)
    arrays.unlink()
    assert "arrays.npz is missing or has changed" in refusal()

import subprocess
import sys

import numpy as np
import pytest
from data import frames, make, write
from sklearn import metrics as sk
from sklearn import model_selection as selection

import blender
from blender.evaluation.splits import make_plans

ROWS = 300
GROUPS = np.arange(ROWS) // 7
TIME = np.random.default_rng(0).permutation(ROWS) // 3


def splits(**options):
    """The rows of every outer split, and of every inner split within it."""
    result = make(rows=ROWS).inspect("auc", **options)
    for plan in make_plans(result.library, result.options):
        for outer in plan.splits:
            inner = plan.inner(outer.train)
            assert all(split.train | split.held <= outer.train for split in inner)
            for level, split in [("outer", outer)] + [("inner", split) for split in inner]:
                yield level, *(np.flatnonzero(np.isin(plan.block, list(blocks))) for blocks in split)


def test_default_folds_are_stratified():
    y = make(rows=ROWS).y
    positives = [y[held].sum() for level, _, held in splits() if level == "outer"]
    assert len(positives) == 5 and np.ptp(positives) <= 1


def test_drawn_folds_are_scikit_learns_under_the_same_seed():
    y = make(rows=ROWS).y
    ours = [held.tolist() for level, _, held in splits(seed=42, repeats=2) if level == "outer"]
    splitter = selection.RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=42)
    assert ours == [held.tolist() for _, held in splitter.split(y, y)]


@pytest.mark.parametrize("options", [{}, {"folds": 2}, {"holdout": 0.01}, {"holdout": 0.3}, {"holdout": 0.99}])
@pytest.mark.parametrize("labels", ["ab", "abc", "aab", "aabbcc", "aaaaaaaabbbbbbbbc", "aabbccddeeffgghhiijjk"])
def test_tiny_data_and_classes_of_one_row_can_be_split(labels, options):
    classes, y = np.unique(list(labels), return_inverse=True)
    oof = {"a": np.random.default_rng(0).dirichlet(np.ones(len(classes)), len(y))}
    result = blender.inspect(oof=oof, y=y, metric="logloss", **options)
    (plan,) = make_plans(result.library, result.options)
    assert all(split.train and split.held and split.train | split.held == plan.everything for split in plan.splits)
    assert len(plan.splits) == (1 if "holdout" in options else min(options.get("folds", 5), len(y)))


def test_a_holdout_is_stratified_beside_a_class_of_one_row():
    y = np.repeat([0, 1, 2], [89, 10, 1])
    oof = {"a": np.random.default_rng(0).dirichlet(np.ones(3), 100)}
    result = blender.inspect(oof=oof, y=y, metric="logloss", holdout=0.2, repeats=10)
    for plan in make_plans(result.library, result.options):
        assert (y[np.isin(plan.block, list(plan.splits[0].held))] == 1).sum() == 2


@pytest.mark.parametrize("options", [{"folds": 2}, {"folds": np.arange(ROWS) % 3}, {"holdout": 0.2}])
def test_few_folds_still_leave_an_inner_level(options):
    levels = [level for level, _, _ in splits(**options)]
    assert levels.count("inner") >= 2 * levels.count("outer")


def test_the_users_own_folds_do_not_import_scikit_learn():
    code = (
        "import sys, numpy as np, blender; y = np.arange(60.0);"
        "blender.blend(oof={'a': y + y % 7, 'b': y - y % 5}, y=y, metric='rmse', method='weights', folds=y % 3);"
        "print('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "False"


@pytest.mark.parametrize(
    "options", [{}, {"folds": 2}, {"holdout": 0.3}, {"repeats": 2}, {"folds": selection.GroupKFold(3)}]
)
def test_groups_are_never_split(options):
    assert all(not set(GROUPS[train]) & set(GROUPS[held]) for _, train, held in splits(groups=GROUPS, **options))


@pytest.mark.parametrize("options", [{}, {"folds": 3}, {"holdout": 0.2}])
def test_no_fit_sees_the_future(options):
    assert all(TIME[train].max() < TIME[held].min() for _, train, held in splits(time=TIME, **options))


@pytest.mark.parametrize(
    "splitter",
    [
        selection.KFold(3),
        selection.TimeSeriesSplit(4, gap=5),
        selection.ShuffleSplit(3, random_state=0),
        selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
)
def test_a_splitters_own_splits_are_used(splitter):
    data = make(rows=ROWS)
    ours = [(train.tolist(), held.tolist()) for level, train, held in splits(folds=splitter) if level == "outer"]
    assert ours == [(sorted(train), sorted(held)) for train, held in splitter.split(data.y, data.y)]
    assert 0.7 < data.blend("auc", folds=splitter).score < 0.95


def test_a_splitter_that_runs_forward_keeps_the_inner_level_in_order():
    assert all(train.max() < held.min() for _, train, held in splits(folds=selection.TimeSeriesSplit(4, gap=5)))


def test_repeated_holdouts_differ_and_are_averaged():
    helds = [tuple(held) for level, _, held in splits(holdout=0.2, repeats=3) if level == "outer"]
    assert len(set(helds)) == 3 and {len(held) for held in helds} == {60}
    data = make(rows=ROWS)
    mean = np.mean(list(data.oof.values()), axis=0)
    expected = np.mean([sk.roc_auc_score(data.y[list(held)], mean[list(held)]) for held in helds])
    assert data.blend("auc", method="mean", holdout=0.2, repeats=3).score == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 1},
        {"folds": 3, "holdout": 0.2},
        {"folds": np.zeros(ROWS)},
        {"folds": np.arange(5)},
        {"groups": np.zeros(ROWS)},
        {"groups": GROUPS, "folds": np.arange(ROWS) % 5},
        {"sample_weight": -np.ones(ROWS)},
    ],
)
def test_impossible_splits_are_refused(options):
    with pytest.raises(blender.BlendError, match=r"folds|group|weight"):
        make(rows=ROWS).blend("auc", **options)


@pytest.mark.parametrize("method", ["weights", "stack", "auto"])
def test_rows_of_weight_zero_do_not_count(method):
    random = np.random.default_rng(0)
    y, first = random.normal(size=1000) * 3, np.arange(1000) < 500
    oof = {
        name: y + random.normal(size=1000) * np.where(first == side, 0.2, 2)
        for name, side in (("a", True), ("b", False))
    }
    result = blender.blend(oof=oof, y=y, metric="rmse", method=method, sample_weight=first)
    assert result.weights["a"] > 0.9 and result.score < 0.25


def test_columns_of_the_labels_file_hold_rows_out():
    files = frames(make(rows=ROWS))
    days = np.datetime64("2020-12-25") + TIME.astype("timedelta64[D]")
    files["train.csv"] = files["train.csv"].assign(
        w=GROUPS % 3, shop=GROUPS, part=GROUPS % 4, day=[day.item().strftime("%d/%m/%Y") for day in days]
    )
    folder = write(files)
    for option, column, values in [
        ("sample_weight", "w", GROUPS % 3),
        ("groups", "shop", GROUPS),
        ("folds", "part", GROUPS % 4),
        ("time", "day", TIME),
    ]:
        expected = make(rows=ROWS).blend("auc", method="stack", **{option: values}).score
        assert blender.blend(folder, metric="auc", method="stack", **{option: column}).score == expected
    with pytest.raises(blender.BlendError, match="Did you mean shop"):
        blender.blend(folder, metric="auc", groups="shops")


def test_dates_that_could_be_either_way_round_are_refused():
    with pytest.raises(blender.BlendError, match="day or the month first"):
        make(rows=ROWS).blend("auc", time=["01/02/2024", "02/01/2024", "03/03/2024"] * 100)


def test_the_score_is_that_of_the_cross_fitted_predictions():
    data = make()
    result = data.blend("auc")
    assert result.score == pytest.approx(sk.roc_auc_score(data.y, result.oof))


@pytest.mark.parametrize("rows", [500, 20_000])
def test_the_interval_has_the_width_of_the_paired_standard_error(rows):
    data, ratios = make("regression", rows=rows), []
    for seed in range(5):
        result = data.blend("mse", method="mean", weights={"cat": 1, "lgbm": 1}, seed=seed)
        gain, errors = result.gains["best single"], [(data.y - p) ** 2 for p in (data.oof["cat"], result.oof)]
        assert gain.gain == pytest.approx(np.mean(errors[0] - errors[1]))
        ratios.append((gain.high - gain.low) / (2 * 1.96 * np.std(errors[0] - errors[1]) / rows**0.5))
    assert np.mean(ratios) == pytest.approx(1, abs=0.25)


def test_a_splitter_may_not_split_groups():
    with pytest.raises(blender.BlendError, match="splits a group"):
        make(rows=ROWS).blend("auc", groups=GROUPS, folds=selection.KFold(5, shuffle=True))


def test_early_rows_may_all_have_weight_zero():
    assert make("regression", rows=ROWS).blend("rmse", time=TIME, sample_weight=TIME >= 50).score < 40


def test_plain_folds_are_scikit_learns():
    data = make("regression", rows=303)
    own = data.blend("rmse", method="weights", folds=selection.KFold(5, shuffle=True, random_state=7))
    assert np.array_equal(data.blend("rmse", method="weights", seed=7).oof, own.oof)

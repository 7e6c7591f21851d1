"""What holds for every registered method and metric, then each method's definition."""

import copy

import numpy as np
import pandas as pd
import pytest
from data import TREES, Data, frames, make, submitted, write
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from sklearn import metrics as sk
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression

import blender
from blender.core.task import Binary, Lists, Multiclass, Regression
from blender.methods import METHODS
from blender.metrics import METRICS
from blender.postprocess import learn_decision
from blender.solvers import batches

TASKS = {
    "binary": (Binary(("y",), ("0", "1")), "f1"),
    "multiclass": (Multiclass(("y",), tuple("0123")), "logloss"),
    "multilabel": (Binary(("a", "b"), ("0", "1")), "auc"),
    "regression": (Regression(("y",)), "mae"),
    "multitarget": (Regression(("a", "b")), "rmse"),
    "grades": (Regression(("y",), tuple("345678")), "qwk"),
    "lists": (Lists(("y",), tuple(TREES)), "map@3"),
}
COLUMNS = {"multiclass": ["0", "1", "2", "3"], "multilabel": ["a", "b"], "multitarget": ["a", "b"]}
CASES = [
    (name, task)
    for name, method in METHODS.items()
    for task, (example, _) in TASKS.items()
    if method.suits(example)
    if not (name == "rank" and task in ("regression", "multitarget", "grades"))
]


def options(name):
    return {"method": name} | ({"trials": 6} if name == "optuna" else {})


@pytest.mark.parametrize(("name", "task"), CASES)
def test_python_command_and_recipe_agree(name, task, cli):
    data, metric = make(task, rows=260), TASKS[task][1]
    before = copy.deepcopy(data)
    folder = write(frames(data, COLUMNS.get(task, ["target"])))
    flags = [part for key, value in options(name).items() for part in (f"--{key}", value)]
    summary = cli("run", folder, "--metric", metric, *flags, "--json", "--jobs", 1, "-o", "first.csv").json
    result = data.blend(metric, jobs=3, **options(name))

    assert result.score == pytest.approx(summary["score"], rel=1e-12)
    written = pd.read_csv("first.csv", dtype=str).drop(columns="id").to_numpy().squeeze()
    written = written if task == "lists" else written.astype(float)
    assert written.tolist() == (result.submission.to_numpy().squeeze()).tolist()
    for side in ("oof", "test"):
        assert all(np.array_equal(values, getattr(before, side)[key]) for key, values in getattr(data, side).items())
    assert cli("apply", "blends/001-" + name, folder / "submissions", "-o", "again.csv").status == 0
    assert pd.read_csv("again.csv").equals(pd.read_csv("first.csv"))


@pytest.mark.parametrize(("name", "task"), [case for case in CASES if case[1] in ("binary", "regression", "lists")])
def test_held_out_labels_cannot_reach_their_own_predictions(name, task):
    data, folds = make(task, rows=400), np.arange(400) % 5
    changed = copy.deepcopy(data)
    changed.y[folds == 2] = np.roll(data.y[folds == 2], 1)
    first, second = (each.blend(TASKS[task][1], folds=folds, **options(name)) for each in (data, changed))
    assert np.array_equal(first.oof[folds == 2], second.oof[folds == 2])
    assert np.array_equal(*(result.held_out.answers["blend"][:, folds == 2] for result in (first, second)))


@pytest.mark.parametrize("name", ["auto", "weights", "hill-climb", "stack"])
@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_gains_over_the_best_single_model(metric, name):
    """The best is picked on the test rows, and gets a learned decision as the blend does."""
    answer = METRICS[metric].answer
    kind = "regression" if answer == "number" else "multiclass" if answer == "list" else "binary"
    data, metric = make(kind, rows=1000, models=4, test_rows=6000, noise=2), metric.replace("K", "2")
    result = data.blend(metric, method=name, folds=3)
    scorer, y = result.scorer, np.atleast_2d(data.y_test)

    def error_alone(model):
        oof, test = (np.atleast_2d(side[model].T) for side in (data.oof, data.test))
        decision = learn_decision(scorer, oof, np.atleast_2d(data.y), None)
        return scorer.error(scorer.score(y, decision.apply(test)))

    best_single = min(map(error_alone, data.oof))
    assert scorer.error(scorer.score(y, result.answers)) < best_single - 0.01 * abs(best_single)


@pytest.mark.parametrize("name", ["auto", "stack", "weights", "hill-climb", "optuna"])
def test_noise_scores_one_half(name):
    scores = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        oof = {f"m{m}": random.random(400) for m in range(30)}
        result = blender.blend(oof=oof, y=random.integers(0, 2, 400), metric="auc", **options(name))
        assert result.models.used.all()
        scores.append([result.score, result.gains["best single"].baseline])
    assert np.mean(scores, axis=0) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("name", ["auto", "weights", "stack"])
def test_many_batches_give_the_same_bits_on_any_number_of_threads(name, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", (100, 100))
    monkeypatch.setattr("blender.core.threads.THREADED_CELLS", 0)
    data = make("binary", rows=1500)
    one, four = (data.blend("auc", method=name, jobs=jobs) for jobs in (1, 4))
    assert np.array_equal(one.predictions, four.predictions) and one.score == four.score


W = np.array([0.5, 0.3, 0.2])
DEFINITIONS = {
    "mean": lambda x: W @ x,
    "geometric": lambda x: np.exp(W @ np.log(x)),
    "logit": lambda x: special.expit(W @ special.logit(x)),
    "rank": lambda x: W @ ((stats.rankdata(x, axis=1) - 0.5) / x.shape[1]),
    "median": lambda x: np.median(np.repeat(x, [5, 3, 2], axis=0), axis=0),
    "vote": lambda x: (W @ (x > 0.5) > 0.5 + 1e-9) * 1,
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_definitions(name):
    test = {key: values.round(2).clip(0.01, 0.99) for key, values in make().test.items()}
    result = blender.blend(test=test, method=name, weights={"cat": 5, "knn": 3, "lgbm": 2})
    assert result.predictions == pytest.approx(DEFINITIONS[name](np.array(list(test.values()))), rel=1e-12)
    assert result.score is None


def test_geometric_zero_gives_zero_and_rows_are_renormalised():
    test = {"a": np.array([[0, 0.5, 0.5]]), "b": np.array([[0.2, 0.16, 0.64]])}
    assert blender.blend(test=test, method="geometric").predictions == pytest.approx(np.array([[0, 1 / 3, 2 / 3]]))


def by_definition(lists, rule):
    depth, items = max(map(len, lists)), {item for own in lists for item in own}

    def worth(item):
        places = [own.index(item) + 1 for own in lists if item in own]
        score = {
            "log-position": -np.log(places + [depth + 1] * (len(lists) - len(places))).sum(),
            "rrf": sum(1 / (60 + place) for place in places),
            "borda": sum(depth + 1 - place for place in places),
        }[rule]
        return -round(score, 10), min(places), item

    return sorted(items, key=worth)[:depth]


@given(
    st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=6), min_size=1, max_size=4),
    st.sampled_from(["log-position", "rrf", "borda"]),
)
def test_list_fusion_by_definition(lists, rule):
    test = {f"m{number}": [" ".join(own)] for number, own in enumerate(lists)}
    assert blender.blend(test=test, method=rule).submission.iloc[0, 0].split() == by_definition(lists, rule)


def test_rounding_noise_does_not_break_a_tie():
    # z stands at 1 and 6, and a at 2 and 3: they tie, and the better single position wins.
    test = {"one": ["z a c d e f"], "two": ["g h a i j z"]}
    assert blender.blend(test=test, method="log-position").predictions[0, :2].tolist() == ["z", "a"]
    votes = {"a": ["yew"], "b": ["yew"], "c": ["elm"], "d": ["oak"]}
    assert (
        blender.blend(test=votes, method="vote", weights={"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.1}).predictions[0]
        == "elm"
    )


def test_lists_are_fused_at_full_depth_and_then_cut():
    test = {"a": ["p q x"], "b": ["r s x"], "c": ["t u x"]}
    assert blender.blend(test=test, method="rrf", metric="map@1").predictions.tolist() == [["x"]]


def test_a_vote_on_very_many_classes():
    labels = np.array([f"species {number}" for number in range(500)])
    result = blender.blend(test={"a": labels, "b": labels[::-1], "c": labels.copy()}, method="vote", metric="accuracy")
    assert result.predictions.tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("kind", "metric", "loss", "within"),
    [
        ("regression", "rmse", sk.mean_squared_error, 1e-6),
        ("regression", "mae", sk.mean_absolute_error, 2e-3),
        ("multitarget", "rmse", sk.root_mean_squared_error, 1e-4),
        ("binary", "logloss", sk.log_loss, 1e-4),
        ("binary", "brier", sk.brier_score_loss, 1e-6),
    ],
)
def test_weights_reach_the_optimum(kind, metric, loss, within):
    data = make(kind, rows=1000, models=4)
    x = np.stack(list(data.oof.values()), axis=-1)

    def error(weights):
        return loss(data.y, x @ weights)

    best = optimize.minimize(lambda logs: error(special.softmax(logs)), np.zeros(4), method="Powell")
    weights = np.array(list(data.blend(metric, method="weights").weights.values()))
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert error(weights) <= best.fun * (1 + within)


@pytest.mark.parametrize("name", ["weights", "hill-climb"])
def test_negative_lifts_the_sign(name):
    y, noise = np.random.default_rng(0).normal(size=(2, 300))
    given = {"oof": {"a": y + 0.3 * noise, "b": y + 0.6 * noise}, "y": y, "metric": "rmse", "method": name}
    assert blender.blend(**given).weights == pytest.approx({"a": 1, "b": 0})
    assert blender.blend(**given, negative=True).weights == pytest.approx({"a": 2, "b": -1}, abs=0.01)


def test_large_offsets_keep_their_precision():
    data = make("regression")
    shifted = Data(
        *({key: values + 1e10 for key, values in side.items()} for side in (data.oof, data.test)), data.y + 1e10, None
    )
    for name in ("weights", "stack"):
        assert shifted.blend("rmse", method=name).predictions - 1e10 == pytest.approx(
            data.blend("rmse", method=name).predictions, abs=0.01
        )


@pytest.mark.parametrize("name", ["auto", "weights", "hill-climb", "stack", "optuna"])
def test_max_models_and_its_recipe_need_only_those(name):
    data = make(rows=500, models=6)
    result = data.blend("logloss", max_models=2, **options(name))
    chosen = {key: data.test[key] for key, weight in result.weights.items() if weight}
    assert 1 <= len(chosen) <= 2 and result.models.used.all()
    assert np.array_equal(blender.apply(result.save(), test=chosen).predictions, result.predictions)


@pytest.mark.parametrize("name", ["stack", "weights"])
def test_prune_drops_models_that_add_nothing(name):
    data, random = make("regression", rows=2000), np.random.default_rng(1)
    for side in (data.oof, data.test):
        side |= {f"echo{n}": side["lgbm"] + random.normal(size=len(side["lgbm"])) * 30 for n in range(8)}
    weights = data.blend("rmse", method=name, prune=True).weights
    assert weights["cat"] and weights["knn"] and sum(map(bool, weights.values())) <= 6


def test_the_stack_takes_every_class_column():
    data = make("multiclass", rows=3000)
    shifted = [{key: np.roll(values, 1, axis=1) for key, values in side.items()} for side in (data.oof, data.test)]
    result = Data(*shifted, data.y, None).blend("logloss", method="stack", keep=list(data.oof))
    assert result.score < 1.03 * data.blend("logloss", method="stack").score


def gated(rows=3000):
    """Model a is right where the feature is low, and model b where it is high."""
    random = np.random.default_rng(0)
    y, feature = random.normal(size=2 * rows) * 3, random.choice([-1.0, 1.0], 2 * rows)
    views = {
        name: y + random.normal(size=2 * rows) * np.where(feature == side, 0.3, 2)
        for name, side in (("a", -1), ("b", 1))
    }
    table = pd.DataFrame({"region": feature, "colour": np.where(feature > 0, "red", "blue")})
    return Data(
        {k: v[:rows] for k, v in views.items()}, {k: v[rows:] for k, v in views.items()}, y[:rows], y[rows:]
    ), table


@pytest.mark.parametrize(
    "given", [{"method": "stack", "feature_weighted": True}, {"method": "stack", "meta": "trees"}, {}]
)
def test_features_let_the_weights_vary(given, cli):
    data, table = gated(1500)
    result = data.blend("rmse", features=(table[:1500], table[1500:]), **given)
    assert result.score < 0.8 * data.blend("rmse", method="stack").score

    files = frames(data)
    files["train.csv"] = files["train.csv"].join(table)
    files["test.csv"] = files["sample_submission.csv"][["id"]].join(table[1500:].reset_index(drop=True))[::-1]
    from_files = blender.blend(write(files), metric="rmse", features="region,colour", **given)
    assert from_files.predictions == pytest.approx(result.predictions)
    assert blender.apply(from_files.save(), "project").predictions == pytest.approx(result.predictions)


def test_disagreement_is_a_feature():
    data = make("regression", rows=2000)
    data.y += 2 * np.std(list(data.oof.values()), axis=0)
    assert data.blend("rmse", method="stack", disagreement=True).score < 0.9 * data.blend("rmse", method="stack").score


def test_auto_finds_what_a_line_cannot():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 2000))
    given = {"oof": {"a": a, "b": b}, "y": np.maximum(a, b) + 0.2 * random.normal(size=2000), "metric": "rmse"}
    result = blender.blend(**given)
    assert result.score < 0.7 * blender.blend(**given, method="stack").score
    assert "trees" in " ".join(result.explanation)


def test_on_large_data_a_correction_must_earn_its_time(monkeypatch):
    monkeypatch.setattr("blender.methods.stack.inner_folds.TRIAL_ROWS", 500)
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 4000))
    assert not blender.blend(oof={"a": a, "b": b}, y=(a + b) / 2 + noise, metric="rmse").procedure.blend.corrections
    assert blender.blend(
        oof={"a": a, "b": b}, y=np.maximum(a, b) + noise / 4, metric="rmse"
    ).procedure.blend.corrections


@pytest.mark.parametrize(
    ("kind", "metric", "meta"),
    [("multiclass", "f1_macro", LogisticRegression()), ("regression", "rmsle", RandomForestRegressor(5))],
)
def test_own_estimator_repeats_but_cannot_be_replayed(kind, metric, meta):
    first, second = (make(kind).blend(metric, method="stack", meta=meta) for _ in range(2))
    assert submitted(first) == submitted(second) and not hasattr(meta, "n_features_in_")
    with pytest.raises(blender.BlendError, match="cannot be replayed"):
        blender.apply(first.folder, test=make(kind).test)


@pytest.mark.parametrize("name", ["auto", "weights", "hill-climb", "optuna"])
def test_own_metric(name):
    def pinball(y, p):  # asks for a high quantile, so the model that runs high is the best
        return np.mean(np.maximum(0.95 * (y - p), -0.05 * (y - p)))

    data = make("regression")
    for side in (data.oof, data.test):
        side["knn"] = side["knn"] + 50
    result = data.blend(pinball, direction="minimize", **options(name))
    assert result.weights["knn"] > 0.6 and result.metric == "pinball"


def test_own_label_metric_gets_labels_in_ys_type():
    data = make()
    data.y = np.where(data.y, "yes", "no")

    def f2(y, p):
        return sk.fbeta_score(y, p, beta=2, pos_label="yes")

    result = data.blend(f2, direction="maximize", answer="label", method="mean")
    assert set(result.predictions) == {"yes", "no"} and result.gains["plain decision"].gain > 0
    with pytest.raises(blender.BlendError, match="direction"):
        data.blend(f2)
    with pytest.raises(blender.BlendError, match="answer="):
        data.blend(f2, direction="maximize")


@pytest.mark.parametrize(
    "given",
    [
        {"method": "mean", "trials": 9},
        {"method": "stack", "weights": {"cat": 1}},
        {"negative": True},
        {"method": "stack", "feature_weighted": True},
        {"method": "rrf"},
        {"metod": "mean"},
    ],
)
def test_an_option_that_would_do_nothing_is_refused(given):
    with pytest.raises(blender.BlendError, match=r"no effect|needs --features|does not suit|Did you mean method"):
        make().blend("auc", **given)

"""What the names of files, folders and columns say."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from blender.core.manifest import SideName
from blender.tables import titles
from blender.tables.titles import ID_WORDS

OOF_WORDS = {"oof", "oofs"}
TRAIN_WORDS = {"train", "training", "val", "valid", "validation", "holdout", "trn"}
TEST_WORDS = {"test", "tst", "sub", "subs", "submission", "submissions", "submit"}
PREDICTION_WORDS = {
    *("pred", "preds", "predict", "predicted", "prediction", "predictions", "yhat", "hat"),
    *("prob", "probs", "proba", "probas", "probability", "probabilities", "logit", "logits"),
}
ROLE_WORDS = OOF_WORDS | TRAIN_WORDS | TEST_WORDS | PREDICTION_WORDS | {"df"}
TRUTH_WORDS = {"true", "truth", "actual", "actuals", "gt", "ytrue", "solution", "answer", "answers", "obs", "observed"}
LABEL_WORDS = {"target", "targets", "label", "labels", "y", "class"}
FOLD_WORDS = {"fold", "folds", "kfold", "cv", "split"}
REPEAT_WORDS = {"rep", "repeat"}
ERROR_WORDS = {"residual", "residuals", "resid", "error", "errors", "err"}
BY_PRODUCT_WORDS = {
    *("loss", "correct", "is", "std", "var", "threshold"),
    *("lower", "upper", "low", "high", "weight", "sample"),
}
SUBMISSION_WORDS = TEST_WORDS - {"test", "tst"}
DATA_WORDS = {"features", "feature", "feats", "embedding", "embeddings", "emb", "values"}
ITEM_WORDS = {"item", "doc", "document", "product", "article", "candidate"}
SAMPLE_WORDS = {"sample", "example", "dummy", "format", "template"}
ROW_NUMBERS = {"", "unnamed 0", "unnamed 0 1", "index", "idx", "row index", "row", "level 0", "index level 0"}
ALIASES = {
    **dict.fromkeys(["lgb", "lightgbm"], "lgbm"),
    **dict.fromkeys(["cb", "catboost"], "cat"),
    **dict.fromkeys(["randomforest"], "rf"),
    **dict.fromkeys(["extratrees", "extratree"], "et"),
    **dict.fromkeys(["lr", "logistic", "logisticregression"], "logreg"),
    "xgboost": "xgb",
}
_OOF_PHRASE = re.compile(r"(?<![^\W_])(out[\W_]?of[\W_]?folds?|all[\W_]folds?)(?![^\W_])", re.IGNORECASE)
_FOLD = re.compile(r"(?<![^\W_])(?:k?fold|rep|repeat)[\W_]?(\d+)(?![^\W_])", re.IGNORECASE)
_FOLD_NAME = re.compile(r"(fold|resample|repeat|bootstrap|slice)[\W_]?\d+(\.rep\d+)?", re.IGNORECASE)
FEWEST_STAMP_DIGITS = 6  # a date has these; a seed, a score or a version seldom does
_SCORE_OR_DATE = re.compile(
    r"(?:(?:cv|lb|oof|auc|score)[\W_]?)?(?:\d+[.p]\d{2,}|(?<![^\W_])\d{5,})"
    r"|\d{4}-\d\d-\d\d(?:[T_ ]\d\d(?:\D?\d\d){1,2})?",
    re.IGNORECASE,
)


@lru_cache(maxsize=50_000)
def words(name: str) -> tuple[str, ...]:
    return titles.words(_OOF_PHRASE.sub("oof", name))


def has(name: str, vocabulary: set[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def only(name: str, vocabulary: set[str]) -> bool:
    """Every word, numbers aside, is from the vocabulary."""
    found = [word for word in words(name) if not word.isdecimal()]
    return bool(found) and vocabulary.issuperset(found)


def bare(name: str) -> str:
    """A name less its role words, otherwise as it was written."""
    parts = re.split(r"([\s_.-]+)", _OOF_PHRASE.sub("oof", name))
    pairs = zip(["", *parts[1::2]], parts[::2], strict=True)
    return "".join(gap + part for gap, part in pairs if not _is_role(part)).strip(" _.-")


def _is_role(part: str) -> bool:
    found = words(part)
    return bool(found) and ROLE_WORDS.issuperset(found)


def key(name: str) -> tuple[str, ...]:
    """What two files of one model have in common."""
    return tuple(word for word in words(name) if word not in ROLE_WORDS)


def loose_key(name: str) -> tuple[str, ...]:
    """Also without scores and dates, and with one spelling for the common libraries. v1 stays one word."""
    joined: list[str] = []
    for token in re.findall(r"[^\W_]+", bare(_SCORE_OR_DATE.sub("_", name)).casefold()):
        token = re.sub(r"^(oof|submission|sub|preds?)(?=(lgb|xgb|cat))|^(tr|te|cv|lb)$", "", token)
        if joined and joined[-1] + token in ALIASES:
            token = joined.pop() + token
        joined.append(token)
    return tuple(ALIASES.get(token, token) for token in joined if token)


def time_stamp(name: str) -> str:
    """The digits of its dates and times, if it has any."""
    digits = re.sub(r"\D", "", "".join(_SCORE_OR_DATE.findall(name)))
    return digits if len(digits) >= FEWEST_STAMP_DIGITS else ""


def without_fold(name: str) -> str | None:
    """The name less its fold number, if it has one."""
    return _FOLD.sub("", name).strip(" _.-").replace("__", "_") if _FOLD.search(name) else None


def are_folds(names: Sequence[str]) -> bool:
    """Their fold numbers count up from the start, give or take a lost one. kfold5 and kfold10 are two models."""
    numbers = [int(number) for name in names for number in _FOLD.findall(name)]
    return len(names) > 1 and min(numbers) <= 1 and max(numbers) <= 2 * len(names)


def are_fold_names(cells: Sequence[str]) -> bool:
    """Fold1, Fold2.Rep1 and the like, as caret and tidymodels write them."""
    return all(map(_FOLD_NAME.fullmatch, cells)) and len(set(cells)) < len(cells)


def without_number(name: str) -> str:
    """Less a trailing _3 or _f3, which only the content can show to be a fold's number."""
    return re.sub(r"[\W_]+f?\d{1,2}$", "", name)


def side(stem: str, folders: Sequence[str]) -> SideName | None:
    """Test words win over OOF words (x_oof_test, submission_oof0.67), and the file's name over its folders'."""
    for name in [stem, *filter(is_telling, reversed(folders))]:
        if has(name, TEST_WORDS):
            return "test"
        if has(name, OOF_WORDS | TRAIN_WORDS):
            return "oof"
    return None


def is_telling(folder: str) -> bool:
    """A folder's name counts if it is all role words, or ends in oof; test_run and oof_experiments say nothing."""
    return _is_role(folder) or words(folder)[-1:] in (("oof",), ("oofs",))


def is_test_features(stem: str) -> bool:
    return has(stem, {"test"}) and only(stem, {"test", "set", "data", "x"} | DATA_WORDS)


def says_prediction(name: str) -> bool:
    """Train and test alone may as well name features."""
    return has(name, OOF_WORDS | PREDICTION_WORDS | SUBMISSION_WORDS)


def sample_rank(stem: str) -> int | None:
    """0 for sample_submission and its usual spellings, 1 for those behind a prefix, None for other names."""
    spaced = re.sub("(?i)(sample)(sub)", r"\1_\2", stem)
    found = [word for word in words(spaced) if not word.isdecimal() and word != "copy"]
    last = set(found[-2:])
    if found == ["sample"] or (last & SAMPLE_WORDS and last & (SUBMISSION_WORDS | {"solution"})):
        return 1 if len(found) > 2 else 0
    return 1 if found[:2] == ["sample", "submission"] else None


def labels_rank(stem: str) -> int | None:
    """0 for train, target, y_train and the like, 1 for other names with such a word, None for the rest."""
    if says_prediction(stem) or has(stem, TEST_WORDS):
        return None
    if not has(stem, {"train", "training"} | LABEL_WORDS | TRUTH_WORDS):
        return None
    if has(stem, {"solution", "answer", "answers"}) and not has(stem, TRAIN_WORDS):
        return None  # the test rows' labels
    return 0 if only(stem, TRAIN_WORDS | LABEL_WORDS | TRUTH_WORDS | {"set", "data", "df"}) else 1


def is_bookkeeping(stem: str) -> bool:
    """Folds, ids, features or test labels: per-row files that are not predictions."""
    kept = FOLD_WORDS | ID_WORDS | LABEL_WORDS | TRUTH_WORDS | DATA_WORDS | {"x", "index", "groups", "weights"}
    plain = TRAIN_WORDS | {"test", "set", "sample"}
    return only(stem, kept | plain) and has(stem, kept) and without_fold(stem) is None


def is_id_list(stem: str) -> bool:
    """Such as test_ids or xgb_test_ids, saved beside arrays."""
    own = key(stem)
    return bool(own) and (_says_ids(own[-1]) or own[0] in ID_WORDS)


def owner_of_ids(stem: str) -> tuple[str, ...]:
    """The key of the model that a list of ids is named after; empty if it is for all."""
    return tuple(word for word in key(stem) if not _says_ids(word))


def _says_ids(word: str) -> bool:
    return word in ID_WORDS or word.endswith("ids")


def is_prediction(column: str) -> bool:
    return has(column, OOF_WORDS | PREDICTION_WORDS)


def is_truth(column: str) -> bool:
    return has(column, TRUTH_WORDS) and not is_prediction(column) and not only(column, {"true"})


def without_truth(column: str) -> str:
    """The target's name within true_author or price_true."""
    name = re.sub(rf"(?i)(^|_)({'|'.join(TRUTH_WORDS)})(_|$)", "_", column).strip("_")
    return "target" if name in ("", "y", "0") else name


def is_by_product(column: str, outputs: Sequence[str] = ()) -> bool:
    """An error, a spread or a weight beside a prediction. The words of a target's or a class's name say nothing."""
    if not has(column, ERROR_WORDS | BY_PRODUCT_WORDS):
        return False
    own = set(words(column)).difference(*map(words, outputs))
    if own & ERROR_WORDS:
        return True
    return bool(own & BY_PRODUCT_WORDS) and own <= BY_PRODUCT_WORDS | ROLE_WORDS | {"y"}


def is_fold(column: str) -> bool:
    fillers = {"k", "id", "idx", "num", "number", "no", "oof", "val", "outer"}
    return has(column, FOLD_WORDS) and only(column, FOLD_WORDS | fillers)


def is_id(column: str) -> bool:
    return titles.is_id_title(column) and not is_fold(column)


def is_row_number(column: str) -> bool:
    return " ".join(words(column)) in ROW_NUMBERS

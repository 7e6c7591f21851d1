import csv
import io
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from data import frames, make, submitted, write
from hypothesis import given, settings
from hypothesis import strategies as st

import blender

CLASSES = ["0", "1", "2", "3"]


def fresh(files):
    return write(files, tempfile.mkdtemp(dir="."))


def outcome(paths):
    result = blender.blend(paths, metric="logloss")
    return submitted(result), result.score, result.gains


@cache
def clean_outcome():
    return outcome(fresh(frames(make("multiclass", rows=260), CLASSES)))


@settings(max_examples=4)
@given(st.integers(0, 10**6))
def test_the_order_of_files_rows_and_class_columns_changes_nothing(seed):
    random = np.random.default_rng(seed)
    files = frames(make("multiclass", rows=260), CLASSES)
    for name, frame in files.items():
        if name != "sample_submission.csv":
            files[name] = frame.iloc[random.permutation(len(frame)), random.permutation(frame.shape[1])]
    folder = fresh(files)
    assert outcome([folder / name for name in random.permutation(list(files))]) == clean_outcome()


AWKWARD = st.sampled_from(
    ["0042", "42", "NA", "null", "3e2", "1_0", "1234567890123456789", "1.50", 'a"b', "a,b", "a;b", "é中"]
)
ANY_TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1).filter(lambda text: text == text.strip())


@settings(max_examples=60)
@given(st.lists(AWKWARD | ANY_TEXT, min_size=1, max_size=6, unique=True), st.data())
def test_any_id_and_any_float_survives(ids, data):
    values = data.draw(st.lists(st.floats(-1e100, 1e100), min_size=len(ids), max_size=len(ids)))

    def text(rows):
        csv.writer(buffer := io.StringIO()).writerows([("id", "y"), *rows])
        return buffer.getvalue()

    rows = list(zip(ids, values, strict=True))
    folder = fresh({"sample_submission.csv": text((key, 0) for key in ids), "sub.csv": text(rows[::-1])})
    written = list(csv.reader(io.StringIO(submitted(blender.blend(folder, metric="rmse")))))
    assert [(key, float(value)) for key, value in written[1:]] == rows


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_file_never_gives_a_traceback(data):
    files = frames(make(rows=40))
    files["oof/cat.parquet"], files["submissions/cat.npy"] = (
        files.pop("oof/cat.csv"),
        files.pop("submissions/cat.csv").target.to_numpy(),
    )
    files["submissions/knn.csv.gz"] = files.pop("submissions/knn.csv")
    path = Path(fresh(files), data.draw(st.sampled_from(sorted(files))))
    content = path.read_bytes()
    start = data.draw(st.integers(0, 30) | st.integers(0, len(content)))
    junk = data.draw(st.binary(max_size=6) | st.sampled_from([b'"', b",", b"\n", b";", b"inf", b"1e999", b"-", b"nan"]))
    path.write_bytes(content[:start] + junk + content[start + data.draw(st.sampled_from([0, 1, 9, 10**6])) :])
    try:
        result = blender.blend(
            path.parents[path.parent.name in ("oof", "submissions")],
            metric=data.draw(st.sampled_from(["auc", "rmse", "f1"])),
        )
    except blender.BlendError as error:
        assert len(str(error)) > 20
    else:
        assert result.answers is None or np.isfinite(result.answers).all()

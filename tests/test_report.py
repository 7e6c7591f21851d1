import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from data import frames, make, write

import blender


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("kind", "metric", "options", "words"),
    [
        ("binary", "f1", {}, "each threshold"),
        ("multiclass", "logloss", {"method": "median"}, "Calibration"),
        ("regression", "mae", {"method": "optuna", "trials": 5}, "Optuna's trials"),
        ("multitarget", "rmse", {"method": "weights", "time": np.arange(300)}, "Residuals"),
        ("lists", "map@3", {}, "How many models"),
    ],
)
def test_the_report_stands_alone(kind, metric, options, words):
    result = make(kind).blend(metric, **options)
    page = Page(result.report().html)
    assert (
        page.text.index(f"Held-out {metric} {result.score:#.6g}") < page.text.index("Findings") and words in page.text
    )
    assert page.tags.count("svg") >= 3 and "script" not in page.tags
    assert all(re.match("#|data:", link) for link in page.links)


def test_names_stay_text():
    data, name = make(), "<script>$\\frac{$</script>&"
    data.oof[name], data.test[name] = data.oof.pop("cat"), data.test.pop("cat")
    report = data.blend("auc", method="mean").report()
    page = Page(report.html)
    assert "script" not in page.tags and page.text.count(name) >= 3
    assert Page(report._repr_html_()).tags == ["iframe"]


@pytest.mark.parametrize("method", ["stack", "weights", "mean"])
def test_the_loss_without_a_model_is_what_a_refit_shows(method):
    data = make("regression", rows=2000)
    result = data.blend("rmse", method=method)
    analysis = result.analysis()
    del data.oof["cat"], data.test["cat"]
    refitted = data.blend("rmse", method=method)
    assert analysis.losses.by_name["cat"] == pytest.approx(refitted.score - result.score, rel=0.1)
    assert len(analysis.fold_scores["cat"]) == 5 and analysis.sizes.scores[3] < analysis.sizes.scores[1]


def test_reports_from_the_command_line(cli):
    folder = write(frames(make()))
    assert cli("inspect", folder, "--metric", "auc", "--report").status == 0
    assert "best single" in Path("report.html").read_text(encoding="utf-8")
    assert cli("run", folder / "submissions", "--report").status == 0
    assert "without a score" in Path("blends/001-auto/report.html").read_text(encoding="utf-8")
    Path("report.html").write_text("mine")
    with pytest.raises(blender.BlendError, match="not replaced"):
        blender.inspect(folder).report().save()

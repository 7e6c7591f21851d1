"""The docs' examples run, on the bundled example, and the reference names everything."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from blender.cli import commands
from blender.methods import METHODS
from blender.metrics import METRICS

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def example(working_folder):
    for folder in ("oof", "submissions"):
        shutil.copytree(ROOT / folder, folder)


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "python")))
def test_python_examples(page):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert names["result"].score > 0.5


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "console")))
def test_command_examples(page, cli):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ blend (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            done = cli(*shlex.split(command))
            assert done.status == 0, done.err
            # The last digits depend on the libraries' versions.
            printed = [re.sub(r"[-+\d.e ]", "", line) for line in (done.err + done.out).splitlines()]
            assert all(re.sub(r"[-+\d.e ]", "", line) in printed for line in shown.splitlines())


@pytest.mark.parametrize(("block", "names"), [(0, ["trees", "net"]), (1, ["boosting"])])
def test_the_settings_examples(block, names, cli):
    Path("blend.toml").write_text(blocks("commands.md", "toml")[block])
    assert [model["name"] for model in cli("run", "--json", "--method", "weights").json["models"]] == names


def test_the_example_beats_its_best_single_model_by_what_the_readme_says(cli):
    summary = cli("run", "oof", "submissions", "--metric", "auc", "--json").json
    assert summary["gains"]["best_single"]["low"] > 0 and not summary["findings"]
    assert summary["score"] == pytest.approx(float(re.search(r"blend +(0\.\d+)", PAGES["README.md"])[1]), abs=0.002)


def test_the_reference_names_every_command_option_method_and_metric():
    flags = {flag for command in commands.commands.values() for option in command.params for flag in option.opts}
    for word in [*commands.commands, *(flag for flag in flags if flag.startswith("-"))]:
        assert re.search(rf"`{word}(?![\w-])", PAGES["commands.md"]), word
    assert all(f"`{name}`" in PAGES["methods.md"] for name in [*METHODS, *METRICS])


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text):
            path = (ROOT if page == "README.md" else ROOT / "docs") / target
            assert path.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", PAGES.get(path.name, ""), re.MULTILINE)
            assert not anchor or anchor in [
                heading.lower().replace(" ", "-").replace(".", "") for heading in headings
            ], (page, anchor)

"""The examples in the README and the docs."""

import re
import shlex
import shutil

import click
import pytest
from samples import ROOT, corpora

from corpora import Recipe
from corpora.cli import main
from corpora.settings import read_yaml
from judge import Study
from judge.writing.prompts import load_prompts
from train import Run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    """Each block of code, with the text before it."""
    found = re.findall(r"(?ms)(.*?)^```(\w*)\n(.*?)^```$", page.read_text())
    return [(before, code) for before, language, code in found if language in languages]


@each_page
def test_commands_and_their_options_exist(page):
    for line in (line for _, code in blocks(page, "", "sh") for line in code.splitlines()):
        if line.startswith("corpora "):
            command, words = main, line.partition("#")[0].split()[1:]
            while isinstance(command, click.Group):
                command = command.get_command(None, words.pop(0))
            options = {
                name for option in command.params for name in option.opts + option.secondary_opts
            }
            assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= options, line


@each_page
def test_settings_are_valid(page, tmp_path):
    """A fragment is completed with the keys that its kind of file requires."""
    crawl = {"name": "crawl", "path": ".", "kind": "web", "section": "auto"}
    for _, code in blocks(page, "yaml"):
        (path := tmp_path / "example.yaml").write_text(code)
        given = read_yaml(path)
        given = {"sources": given} if isinstance(given, list) else given
        if "prompts" in given:
            load_prompts(str(path), tmp_path)
        elif "arms" in given:
            Study.parse(given)
        elif "corpus" in given or page.name == "training.md":
            Run.parse({"corpus": ".", "model": "nano"} | given)
        else:
            Recipe.parse({"language": "it", "design": "coris", "sources": [crawl]} | given)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "pipelines", tmp_path / "pipelines")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_the_tutorial(clone):
    for before, code in blocks(ROOT / "docs" / "tutorial.md", "sh", "yaml"):
        if saved := re.search("Save this as `(.*?)`", before):
            (clone / saved[1]).write_text(code)
            continue
        for line in code.splitlines():
            result = corpora(*shlex.split(line)[1:])
            assert result.exit_code == 0, f"{line}\n{result.output}"
    assert (clone / "out/tutorial/study/report.html").exists()


@pytest.mark.slow
def test_the_python_examples(clone):
    """All but the one that needs a judge's weights."""
    pages = [ROOT / "docs" / name for name in ("python.md", "corpus.md")]
    examples = [code for page in pages for _, code in blocks(page, "python") if "gguf" not in code]
    for code in examples:
        exec(code, {})
    assert len(examples) == 4 and (clone / "out/demo-train/model").exists()

"""Run what the documentation shows.

Each page is read from top to bottom in a folder of its own. That folder starts with the example
studies and their data/, the same again under studies/, and a short pipeline.yaml. The tutorial's
starts empty. A fenced block is treated according to the words after its opening fence:

    sh                  Each line that starts with `regpipe` is run, and must exit with 0 or
                        with the code in a comment such as `# exit 3`. Other lines are not run.
    python              Is run. A page's blocks share their variables.
    yaml                Must fit the schema of a study or a pipeline. Required keys may be absent.
    LANGUAGE NAME       Is saved as the file NAME. With `continued` after NAME, it is appended.
    text output         Its lines must be among those that the block above it printed.

To keep this quick and unattended, no PDF is typeset, no browser opens, and `watch` stops after
its first round.
"""

import re
import shlex
import shutil
import sys
import webbrowser
from itertools import islice
from pathlib import Path
from typing import get_args

import pytest
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

import regpipe
from regpipe.cli import main
from regpipe.cli.app import app
from regpipe.criteria import CRITERIA
from regpipe.report.render import pages
from regpipe.runs import watching
from regpipe.study.assumptions import AssumptionName
from regpipe.study.data_keys import ColumnSpec, DataSource
from regpipe.study.model_keys import ENTRIES, FamilyName
from regpipe.study.pipeline import Format, PipelineSpec
from regpipe.study.report_keys import ReportSpec, SectionKey
from regpipe.study.rerun_keys import Checks
from regpipe.study.schema import Folds, Stability, StudySpec
from regpipe.study.yaml.syntax_errors import compose
from tests.helpers import EXAMPLES, ROOT, STUDIES
from tests.study.editor import as_an_editor_reads

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    if page.name != "tutorial.md":
        shutil.copytree(STUDIES, tmp_path, dirs_exist_ok=True)
        shutil.copytree(STUDIES, tmp_path / "studies")
        (tmp_path / "pipeline.yaml").write_text("studies: [studies/iris.yaml]\n")
    watch = watching.watch
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pages, "to_pdf", lambda *_: b"%PDF")
    monkeypatch.setattr(webbrowser, "open", lambda _: True)
    monkeypatch.setattr(watching, "watch", lambda *own, **named: islice(watch(*own, **named), 1))
    return tmp_path


def run_command(line, capsys, monkeypatch):
    words = shlex.split(line, comments=True)
    redirect = words.index(">") if ">" in words else None
    monkeypatch.setattr(sys, "argv", words[:redirect])
    with pytest.raises(SystemExit) as stopped:
        main()
    out, err = capsys.readouterr()
    expected = re.search(r"# exit (\d+)", line)
    assert stopped.value.code == (int(expected[1]) if expected else 0), f"{line}\n{err}"
    if redirect:
        Path(words[redirect + 1]).write_text(out, "utf-8")
    return out + err


def check_yaml(text):
    assert compose(text, "block")[1] == []
    content = as_an_editor_reads(text)
    schema = regpipe.json_schema("pipeline" if "studies" in content else "study")
    Draft202012Validator(schema | {"required": []}).validate(content)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("folder")
def test_a_page_works_as_written(page, capsys, monkeypatch):
    variables, printed = {}, ""
    for block in MarkdownIt().parse(page.read_text("utf-8")):
        if block.type != "fence":
            continue
        language, *rest = block.info.split() or [""]
        if language == "yaml":
            check_yaml(block.content)
        if rest == ["output"]:
            lines = [line.split() for line in printed.splitlines()]
            assert [s for s in block.content.splitlines() if s.split() not in lines] == [], printed
        elif rest:
            Path(rest[0]).parent.mkdir(exist_ok=True)
            with open(rest[0], "a" if "continued" in rest else "w", encoding="utf-8") as file:
                file.write(block.content)
        elif language == "python":
            exec(compile(block.content, f"{page.name}:{block.map[0] + 1}", "exec"), variables)
            printed = capsys.readouterr().out
        elif language == "sh":
            lines = block.content.replace("\\\n", " ").splitlines()
            commands = [line for line in lines if line.split()[:1] == ["regpipe"]]
            printed = "".join(run_command(line, capsys, monkeypatch) for line in commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    text = re.sub(r"`!\[.*?`", "", page.read_text("utf-8"))  # Examples of Markdown's images.
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        if not target.exists():
            broken.append(path)
        elif anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            if anchor not in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]:
                broken.append(f"{path}#{anchor}")
    assert broken == []


def keys_of(*sections):
    return {f.alias or name for section in sections for name, f in section.model_fields.items()}


NAMES = {
    "study-file.md": keys_of(
        StudySpec, PipelineSpec, Folds, Stability, ReportSpec, *ENTRIES.values()
    )
    | {*CRITERIA, *get_args(FamilyName)},
    "data.md": keys_of(DataSource, ColumnSpec),
    "unattended.md": keys_of(Checks),
    "report.md": {*get_args(Format), *get_args(SectionKey)},
    "diagnostics.md": set(get_args(AssumptionName)),
    "commands.md": {command.callback.__name__ for command in app.registered_commands},
}


@pytest.mark.parametrize("name", NAMES)
def test_the_reference_names_every_key_and_choice(name):
    assert NAMES[name]
    assert NAMES[name] - set(re.findall(r"`(\w+)[`:]", text_of(name))) == set()


def test_every_public_name_and_every_example_is_documented():
    members = [*dir(regpipe.Result), *dir(regpipe.Model), *regpipe.__all__]
    words = set(re.findall(r"\w+", text_of("python.md")))
    assert {name for name in members if not name.startswith("_")} <= words
    assert all(f"| `{name}` |" in text_of("commands.md") for name in EXAMPLES)

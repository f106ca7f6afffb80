"""Everything that the manual refers to exists: pages, headings, files, options and messages."""

import ast
import re
import shlex

import click
import pytest

from instrument.cli.commands import instrument
from tests.manual.pages import PAGES, anchors, code_blocks, code_spans, links, page_name
from tests.support.tools import ROOT

SOURCE_FOLDERS = ("benchmarks", "cmake", "examples", "instrument", "runtime_modules", "scripts")

# A path in the checkout, as opposed to one in a build tree, such as instrument/profiles.
CHECKOUT_PATH = re.compile(
    r"(benchmarks|cmake|docs|examples|runtime_modules|scripts|share|tests)/[\w./-]*"
    r"|instrument/[\w./-]*(\.py|\.js|/)"
)

every_page = pytest.mark.parametrize("page", PAGES, ids=page_name)


def source_files(*folders):
    """Returns the path and the text of each source file in those folders."""
    texts = {}
    for folder in folders:
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and not {"__pycache__", "build"} & set(path.relative_to(ROOT).parts):
                texts[path] = path.read_text(errors="replace")
    return texts


@every_page
def test_links_lead_to_files_and_headings(page):
    broken = []
    for link in links(page):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@every_page
def test_paths_are_in_the_checkout(page):
    paths = [span for span in code_spans(page) if CHECKOUT_PATH.fullmatch(span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    listed = {(index.parent / link).resolve() for link in links(index)}
    pages = {page.resolve() for page in PAGES if page.is_relative_to(index.parent)}
    assert listed == pages - {index.resolve()}


def test_the_code_names_pages_that_exist():
    named = set()
    for text in source_files(*SOURCE_FOLDERS, "tests").values():
        named.update(re.findall(r"\bdocs/[\w/-]+\.md", text))
    assert named
    assert [page for page in named if not (ROOT / page).is_file()] == []


def unknown_words(command_line):
    """Returns the subcommand, or the options, of an `instrument` command that do not exist."""
    _, name, *words = shlex.split(command_line, comments=True)
    context = click.Context(instrument, **instrument.context_settings)
    if name.startswith("-"):
        command, words = instrument, [name, *words]
    elif name in instrument.list_commands(context):
        command = instrument.get_command(context, name)
    else:
        return [name]
    if name == "cmake":  # Its options are CMake's.
        return []

    known = []
    for parameter in command.get_params(click.Context(command, parent=context)):
        known += parameter.opts
    if "--" in words:
        words = words[: words.index("--")]
    options = [word.partition("=")[0] for word in words if re.match(r"--\w", word)]
    options += [word[:2] for word in words if re.match(r"-\w", word)]
    return [option for option in options if option not in known]


@every_page
def test_commands_that_are_not_run_have_real_options(page):
    lines = code_spans(page)
    for block in code_blocks(page, "sh"):
        lines += block.text.splitlines()
    for line in lines:
        for command_line in re.findall(r"(?:^|&& |\$\()(instrument [^&|)]+)", line):
            assert unknown_words(command_line) == [], line


def test_a_made_up_command_or_option_is_noticed():
    assert unknown_words("instrument reprot") == ["reprot"]
    assert unknown_words("instrument report --tpo 3 -f json -x") == ["--tpo", "-x"]


def all_message_text():
    """Returns all the text in the product's string literals, with split literals joined again."""
    pieces = []
    for path, text in source_files("cmake", "instrument", "runtime_modules/core").items():
        if path.suffix != ".py":
            pieces.append(re.sub(r'"\s+"', "", text))
            continue
        tree = ast.parse(text)
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_string and node not in docstrings:
                pieces.append(node.value)
    return "\n".join(pieces)


def test_troubleshooting_quotes_real_messages():
    """The code puts a message together from a fact, a cause and a fix, so each is looked up."""
    messages = []
    for block in code_blocks(ROOT / "docs" / "troubleshooting.md", "text"):
        messages += block.text.splitlines()
    assert len(messages) > 30

    text = all_message_text()
    missing = []
    for message in messages:
        for clause in re.split(r"<[A-Z]+>|[;,()]|\bbecause\b", message):
            if clause.strip(" '") not in text:
                missing.append(clause)
    assert missing == []

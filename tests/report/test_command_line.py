"""What every command's table of options gives: parsing, help, and agreement with the docs."""

import json
import re
import subprocess

import pytest

from harness.build import output_of
from harness.paths import ROOT, UNSPOOL

COMMANDS = ["record", "report", "annotate", "stacks", "daemon", "doctor", "spe dump",
            "spe convert", "spe record"]
LONG_OPTION = r"(?<![\w-])--([a-z][a-z-]*)"


@pytest.fixture(scope="module")
def tables():
    """For each command that takes options, such as "spe dump", the rows of its table."""
    def walk(command):
        if not command["subcommands"]:
            yield (command["name"].removeprefix("unspool "),
                   [row for row in command["options"] if "name" in row])
        for subcommand in command["subcommands"]:
            yield from walk(subcommand)

    return dict(walk(json.loads(output_of(UNSPOOL, "describe-commands"))))


@pytest.fixture(scope="module")
def pages():
    return {path.relative_to(ROOT): path.read_text()
            for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]}


def spellings(row):
    return [row["name"], *[f"no-{row['name']}"] * row["is_negatable"]]


def refusal(*arguments):
    result = subprocess.run([UNSPOOL, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (125, "", 1)
    return result.stderr


def test_every_command_has_a_table(tables):
    assert sorted(tables) == sorted(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_no_spelling_has_two_meanings(tables, command):
    names = ["help", "version", *(name for row in tables[command] for name in spellings(row))]
    letters = ["h", "V", *(row["letter"] for row in tables[command] if "letter" in row)]
    assert len(set(names)) == len(names) and len(set(letters)) == len(letters)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_its_width_and_loses_no_word(tables, command):
    text = output_of(UNSPOOL, *command.split(), "--help")
    assert max(map(len, text.splitlines())) <= 100
    assert text.startswith(f"Usage: unspool {command}")
    for row in tables[command]:
        assert row["help"] in " ".join(text.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_an_option_takes_a_value_if_the_help_shows_one(tables, command):
    for row in tables[command]:
        flag = f"--{row['name']}"
        if "value_name" in row or row["choices"]:
            assert f"{flag} needs a value" in refusal(*command.split(), flag)
        else:
            assert "unknown option --bogus" in refusal(*command.split(), flag, "--bogus")


def test_an_option_may_be_abbreviated(shop):
    assert (output_of(UNSPOOL, "report", "--form=FOLDED", shop) ==
            output_of(UNSPOOL, "report", shop, "--format", "folded"))


@pytest.mark.parametrize("arguments, message", [
    ("report --fo=x", "--fo=x is ambiguous; give --focus or --format"),
    ("daemon --no-",
     "give --no-wall, --no-kernel, --no-runtimes, --no-lines or --no-allow-anonymous"),
    ("record --unwind lbr", '--unwind cannot be "lbr"; give auto, dwarf or fp'),
    ("record --freq 0", '--frequency cannot be "0"'), ("record -aF0", '-F cannot be "0"'),
    ("daemon --no-lines sleep", "the daemon runs no command"),
    ("doctor now", "takes no argument"),
    ("spe list", "give dump, convert or record")], ids=lambda text: text[:20])
def test_a_refusal_says_what_would_be_accepted(arguments, message):
    assert message in refusal(*arguments.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_the_docs_show_every_option(tables, pages, command):
    """A page may show an option by its letter, and a setting of the daemon by its key."""
    text = "\n".join(text for path, text in pages.items() if "development" not in path.parts)

    def is_shown(row):
        forms = [f"--{name}" for name in spellings(row)]
        forms += [f"-{row['letter']}"] if "letter" in row else []
        forms += [f"`{row['name']}", f"{row['name']} ="] if command == "daemon" else []
        return any(re.search(rf"(?<![\w-]){form}(?![\w-])", text) for form in forms)

    missing = [row["name"] for row in tables[command] if not is_shown(row)]
    assert not missing, f"the docs do not show these options of `{command}`: {missing}"


def test_every_option_in_the_docs_exists(tables, pages):
    """Looks at the examples that run a command, and at the first cell of each table's rows."""
    known = {command: {"help", "version", *(name for row in rows for name in spellings(row))}
             for command, rows in tables.items()}
    uses = []
    for path, text in pages.items():
        examples = re.findall(rf"unspool ({'|'.join(COMMANDS)})( [^`|#;&\n]*)",
                              text.replace("\\\n", ""))
        uses += [(path, name, known[command]) for command, arguments in examples
                 for name in re.findall(LONG_OPTION, arguments.partition(" -- ")[0])]
        if "development" not in path.parts:
            uses += [(path, name, set().union(*known.values()))
                     for cell in re.findall(r"^\| (`-[^|]*)", text, re.M)
                     for name in re.findall(LONG_OPTION, cell)]
    assert len(uses) > 50
    assert [f"{path}: --{name}" for path, name, names in uses if name not in names] == []

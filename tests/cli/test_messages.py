"""Messages name keyword arguments in Python, and flags on the command line."""

import json
import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import rank_file
from support.corpus import CONFIG, contents, write

import bitmill
from bitmill.cli import commands
from bitmill.cli.notes import warning_printer
from bitmill.errors import Message, message_of, option, with_flags


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("tok"), json.dumps(CONFIG))
    write(Path("ranks"), rank_file({b"a": 0}))
    write(Path("a.txt"), "a")
    write(Path("a.tsv"), 'id\ttext\n1\t"a"\n')
    write(Path("a.csv"), 'id,text\n1,a\n2,"b"c\n')


def run(line):
    CliRunner().invoke(commands, line.split(), catch_exceptions=False)


def failure(call, *arguments, **options):
    with pytest.raises(bitmill.BitmillError) as raised:
        call(*arguments, **options)
    return str(raised.value)


def flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())


@pytest.mark.parametrize(
    ("file", "options", "in_python", "as_flags"),
    [
        ("a.tsv", {}, 'quoting="none" or quoting="csv"', "--quoting none or --quoting csv"),
        ("a.csv", {}, 'choose quoting="none"', "choose --quoting none"),
        ("a.txt", {"field": "x"}, "with input_format", "with --input-format"),
        ("a.txt", {"rank": 0}, "rank and world_size", "--rank and --world-size"),
        ("a.txt", {"rank": 0, "world_size": 0}, "world_size must", "--world-size must"),
    ],
)
def test_corpus(file, options, in_python, as_flags):
    message = failure(bitmill.corpus.build, "tok", file, "out", **options)
    assert in_python in message
    assert failure(run, f"corpus -t tok {file} -o out {flags(options)}") == message.replace(
        in_python, as_flags
    )


def test_loading_and_training():
    assert failure(bitmill.load, "ranks").endswith("pass pattern=")
    assert failure(run, "count -t ranks a.txt").endswith("give --pattern")
    assert ": revision is only" in failure(bitmill.load, "tok", revision="main")
    assert ": --revision is only" in failure(run, "count -t tok --revision main a.txt")
    options = {"vocab_size": 300, "max_token_length": 1}
    assert failure(bitmill.train_bpe, files="a.txt", **options).startswith("max_token_length must")
    assert failure(run, f"train a.txt -o new {flags(options)}").startswith("--max-token-length")


@pytest.mark.parametrize("name", ['quoting="none".tsv', "input_format--quoting.tsv", "{0}%s.tsv"])
def test_a_name_that_looks_like_an_option_is_left_alone(name):
    Path("a.tsv").rename(name)
    assert f"{name}: line 2" in failure(bitmill.corpus.build, "tok", name, "out")
    assert f"{name}: line 2" in failure(run, f"corpus -t tok {name} -o out")


def test_the_list_of_bad_records_does_not_depend_on_the_caller():
    bitmill.corpus.build("tok", "a.csv", "1", on_bad_record="skip")
    run("corpus -t tok a.csv -o 2 --on-bad-record skip")
    assert b"--quoting none" in contents("1")["rejects.jsonl"]
    assert contents("1") == contents("2")


def test_an_error_from_another_process_keeps_both_forms():
    error = pickle.loads(pickle.dumps(bitmill.InputError("give " + option("ray", "auto"))))
    assert (str(error), with_flags(message_of(error))) == ('give ray="auto"', "give --ray auto")


def test_a_warning_names_flags(capsys):
    warning_printer()(UserWarning("to be sure, " + Message("pass a frame", "give --categorical")))
    assert capsys.readouterr().err == "bitmill: warning: to be sure, give --categorical\n"

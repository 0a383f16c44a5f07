"""A folder's files are those that git itself does not ignore."""

import os
import random
import shutil
import subprocess
from itertools import product
from pathlib import Path

import pytest
from support.corpus import write

from bitmill.cli.reading.finding import Exclusions, Finder
from bitmill.cli.reading.remarks import Remarks

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")

FOLDERS = ["", "a/", "b/", "a/a/", "a/b/", "a/b/c/", ".d/"]
NAMES = ["x", "x.log", "Y.LOG", "1.txt", "#n", "!n", "s ", " s", "é", "[x]", ".h", "-", "{x,y}"]
PARTS = [
    *["a", "b", "c", "x", "*", "**", "*.log", "?", "??", "[a-c]", "[!a]", "[^x]*", "x*"],
    *["[[:digit:]]*", "[[:upper:]].*", r"\#n", "#n", r"\!n", r"s\ ", "s ", " s", "é", r"\[x]"],
    *[".*", ".", "..", "{x,y}", "-", "[]x]", "x\\", "", "***", r"\x", "x|a"],
]


def git(*arguments, folder="."):
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    environment = {"PATH": os.environ["PATH"], **settings}
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=environment, capture_output=True, check=True
    )
    return done.stdout


def by_git(folder):
    names = git("ls-files", "-z", "--others", "--exclude-standard", folder=folder).split(b"\0")
    return {str(Path(folder, os.fsdecode(name))) for name in names if name}


def found(folder):
    return set(Finder(Exclusions([]), Remarks(), hidden=True, ignore=True).find(folder))


@pytest.fixture(autouse=True)
def _repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init")
    for folder, name in product(FOLDERS, NAMES):
        write(Path(folder + name), "")


def some_rules(rng):
    def rule():
        path = "/".join(rng.choices(PARTS, k=rng.choice([1, 1, 1, 2, 3])))
        return (
            rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + path + rng.choice(["", "", "/"])
        )

    return rng.choice(["\n", "\r\n"]).join(rule() for _ in range(rng.randrange(8)))


def test_random_rules():
    sizes = set()
    for seed in range(60):
        rng = random.Random(seed)
        files = [".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"]
        rules = {name: some_rules(rng) for name in files}
        for name, text in rules.items():
            write(Path(name), text)
        right = by_git(".")
        assert found(".") == right, rules
        sizes.add(len(right))
        if inner := by_git(
            "a/b"
        ):  # or else it may be ignored itself, and is read since it is named
            assert found("a/b") == inner, rules
    assert len(sizes) > 20


@pytest.mark.parametrize(
    "rules",
    [
        "*\n!*/\n!*.log",
        "a/**\n!a/x",
        "a/\n!a/x",
        "*.log\n!a",
        "/*\n!/a\n/a/*\n!/a/b",
        "a/**/x\n**/c/",
        "\ufeffx\n",
    ],
)
def test_common_rules(rules):
    write(Path(".gitignore"), rules)
    assert found(".") == by_git(".")
    assert len(found(".")) < len(FOLDERS) * len(NAMES)


def test_rules_stop_at_a_repository():
    write(Path(".gitignore"), "x\n")
    git("init", "--separate-git-dir", str(Path(".git/inner").absolute()), "a")
    write(Path(".git/inner/info/exclude"), "*.log\n")
    assert found("a") == by_git("a") == {name for name in found(".") if name.startswith("a/")}
    assert "a/x" in found("a")
    assert "a/x.log" not in found("a")


def test_without_a_repository_only_the_rules_in_the_folder_apply():
    shutil.rmtree(".git")
    write(Path(".gitignore"), "x\n")
    write(Path("a/.gitignore"), "*.log\n")
    assert found("a") & {"a/x", "a/x.log", "a/b/x.log"} == {"a/x"}

"""Programs outside the checkout are built against the installed library, and give what Python does.

The library is installed from the build that holds `--library`, and is then moved.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import lightgbm
import pytest
from support import real_file
from support.forest import classes, data

from bitmill import forest

ROOT = Path(__file__).parents[2]
HEADER = (ROOT / "include/bitmill.h").read_text()
TEXT = "The miller's daughter: мельница, 磨坊 🦜"
STRICT_C = [os.environ.get("CC", "cc"), "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's linker and binutils")


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def build(request):
    return Path(request.config.getoption("library")).resolve().parent


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def libraries(prefix, tmp_path, monkeypatch):
    """Works in a copy of the examples, where pkg-config and the loader find the library."""
    folder = next(prefix.rglob("libbitmill.a")).parent
    monkeypatch.setenv("PKG_CONFIG_PATH", str(folder / "pkgconfig"))
    monkeypatch.setenv(
        "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH", str(folder)
    )
    for language in ("c", "go"):
        shutil.copytree(ROOT / "examples" / language, tmp_path / language)
    monkeypatch.chdir(tmp_path)
    return folder


def flags(*options):
    return shlex.split(run("pkg-config", "--cflags", "--libs", *options, "bitmill"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, (x, y) = tmp_path_factory.mktemp("images"), data()
    options = {"verbose": -1, "objective": "multiclass", "num_class": 3, "num_threads": 1}
    tok = real_file("gpt2", "tokenizer.json")
    model = forest.load(lightgbm.train(options, lightgbm.Dataset(x, classes(y, 3)), 10))
    paths = folder / "gpt2.bitmill", folder / "forest.bitmill"
    tok.save(paths[0])
    model.save(paths[1])
    values = list(map(repr, x[0].tolist()))
    return SimpleNamespace(tok=tok, model=model, paths=paths, row=x[:1], values=values)


def check_example(program, saved):
    tokenizer, model = saved.paths
    ids, scores = run(program, tokenizer, TEXT, model, *saved.values).splitlines()
    assert list(map(int, ids.split())) == saved.tok.encode(TEXT)
    assert list(map(float, scores.split())) == saved.model.predict(saved.row)[0].tolist()
    swapped = subprocess.run([program, model, TEXT, tokenizer, "0"], capture_output=True, text=True)
    assert (swapped.returncode, swapped.stdout) == (1, "")
    assert "not the image of a tokenizer" in swapped.stderr


def test_pkg_config(libraries, saved):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert run("pkg-config", "--modversion", "bitmill").strip() == project["version"]
    run(*STRICT_C, "c/both.c", "-o", "both", *flags())
    check_example("./both", saved)


@on_linux
def test_pkg_config_for_a_static_program(libraries, saved):
    run(*STRICT_C, "-static", "c/both.c", "-o", "both", *flags("--static"))
    check_example("./both", saved)


def test_find_package(libraries, prefix, saved):
    run("cmake", "-S", "c", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "built")
    for program, is_shared in (("built/both", True), ("built/both_static", False)):
        check_example(program, saved)
        assert (
            bool(re.search(rb"libbitmill\.(so\.0|0\.dylib)", Path(program).read_bytes()))
            == is_shared
        )


def test_the_example_in_the_header(libraries, saved):
    example = re.search(r"(?ms)^ \*   #include <bitmill.h>.*?^ \*   }$", HEADER)[0]
    Path("example.c").write_text(re.sub(r"(?m)^ \*", "", example) + "\n")
    run(*STRICT_C, "example.c", "-o", "example", *flags())
    printed = run(Path("example").resolve(), cwd=saved.paths[0].parent)
    assert list(map(int, printed.split())) == saved.tok.encode("Hello, world")


@pytest.mark.skipif(not shutil.which("go"), reason="go is not on the PATH")
def test_go(libraries, saved):
    settings = {"CGO_ENABLED": "1", "CC": STRICT_C[0], "GOTOOLCHAIN": "local"}
    run("go", "build", "-o", "both", "go/both.go", env=os.environ | settings)
    check_example("./both", saved)


@on_linux
def test_exported_names(libraries):
    """Lines may be added to exports.txt. Removing one breaks programs, and needs a new soname."""
    pinned = (Path(__file__).parent / "exports.txt").read_text().split()
    listed = run("nm", "--dynamic", "--defined-only", libraries / "libbitmill.so")
    assert sorted(line.split()[-1] for line in listed.splitlines()) == pinned
    assert sorted(re.findall(r"(?m)^BITMILL_API [^(]*?(\w+)\(", HEADER)) == pinned


def test_the_released_classes(build, saved):
    printed = run(build / "tests/native/classes", *saved.paths, TEXT, *saved.values)
    ids, text, scores = printed.splitlines()
    assert (list(map(int, ids.split())), text) == (saved.tok.encode(TEXT), TEXT)
    assert list(map(float, scores.split())) == saved.model.predict(saved.row, raw=True)[0].tolist()

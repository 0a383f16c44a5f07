"""Loading from the hub, when it works, fails or is out of reach, with caches in every state."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time

import huggingface_hub
import pytest
from huggingface_hub import constants, file_download
from support import BYTES, added, config
from support.hub import CUT, HANG, LISTING, REPOSITORY, Hub

import bitmill
from bitmill.tokenizer.sources import hub as hub_module
from bitmill.tokenizer.sources.finding import fetch
from tools.downloads import from_hub

CUSTOMARY_EOS, EOS, LATER_EOS = 258, 259, 260
CONFIG, TOKENS_MAP = "tokenizer_config.json", "special_tokens_map.json"
TOOL_USE = "additional_chat_templates/tool_use.jinja"
TOKENIZER = config(added_tokens=[added(text, special=True) for text in ("</s>", "<end>", "<stop>")])
CLASS = {"tokenizer_class": "PreTrainedTokenizerFast"}

PLAIN = {"tokenizer.json": TOKENIZER, CONFIG: CLASS | {"eos_token": "<end>"}}
LATER = PLAIN | {CONFIG: CLASS | {"eos_token": "<stop>"}}
FULL = PLAIN | {
    TOKENS_MAP: {},
    "added_tokens.json": {},
    "config.json": {"model_type": "gpt2"},
    "chat_template.jinja": b"default",
    TOOL_USE: b"tools",
}
WORDPIECE = {
    "vocab.txt": b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nOslo\noslo\n",
    CONFIG: {"tokenizer_class": "BertTokenizer", "do_lower_case": False},
}
BPE = {"vocab.json": BYTES | {"ab": 256}, "merges.txt": b"#version: 0.2\na b\n"}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        # huggingface_hub reads HF_ENDPOINT when it is imported, and keeps it in these places.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.address)
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        for module in (constants, file_download):
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        assert huggingface_hub.hf_hub_url(REPOSITORY, CONFIG).startswith(server.address)

        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(time, "sleep", lambda _: None)  # between retries
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture
def go_offline(monkeypatch):
    return lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def load(**options):
    return bitmill.load(REPOSITORY, **options)


def download(*names):
    """Fills the cache as other programs do, one file at a time."""
    for name in names:
        with contextlib.suppress(huggingface_hub.errors.EntryNotFoundError):
            huggingface_hub.HfApi().hf_hub_download(REPOSITORY, name)


def run_with(hub, code):
    """Runs code in a process whose mirror is the hub, and returns the JSON that it prints."""
    settings = {"HF_ENDPOINT": hub.address, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    settings |= {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    settings |= {"HF_HUB_DISABLE_TELEMETRY": "1"}
    words = [sys.executable, "-c", code]
    return json.loads(subprocess.check_output(words, env=os.environ | settings))


def test_a_load_takes_the_files_of_the_tokenizer_and_no_others(hub):
    others = ["model.safetensors", "vocab.txt", "onnx/config.json", f"{TOOL_USE}.bak"]
    hub.push(FULL | dict.fromkeys(others, b"unused"))
    assert {"tokenizer.json", *fetch(REPOSITORY, None).companions} == set(FULL)
    assert not [path for path in hub.requests if path.endswith(tuple(others))]


@pytest.mark.parametrize("is_mirror", [False, True])
@pytest.mark.parametrize(
    ("files", "text", "ids"), [(WORDPIECE, "Oslo", [2, 5, 3]), (BPE, "ab", [256])]
)
def test_a_model_without_tokenizer_json(hub, go_offline, is_mirror, files, text, ids):
    hub.is_mirror = is_mirror
    hub.push(files)
    assert load().encode(text) == ids
    go_offline()
    assert load().encode(text) == ids


def test_a_real_model_without_tokenizer_json(tmp_path, monkeypatch):
    from_hub("dslim/bert-base-NER", "vocab.txt")  # skips if it is out of reach
    if os.environ.get("CI"):  # elsewhere the test may run offline
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert bitmill.load("dslim/bert-base-NER").encode("Oslo harbour") == [101, 9773, 11614, 102]


@pytest.mark.parametrize(
    ("name", "failure", "cause"),
    [
        *((name, 503, "answered 503") for name in FULL),
        *((CONFIG, status, f"answered {status}") for status in (403, 404, 429, 500)),
        (CONFIG, 401, "hf auth"),
        (CONFIG, "GatedRepo", "gated"),
        (CONFIG, CUT, "failed"),
    ],
)
def test_a_file_that_fails_is_not_taken_for_absent(hub, name, failure, cause):
    hub.push(FULL)
    hub.failures[name] = failure
    with pytest.raises(FileNotFoundError, match=f"its {name} was not downloaded: .*{cause}"):
        load()
    hub.failures.clear()
    assert fetch(REPOSITORY, None).companions.keys() == FULL.keys() - {"tokenizer.json"}


def test_a_file_that_hangs_is_not_taken_for_absent(hub, monkeypatch):
    hub.push(PLAIN)
    download("tokenizer.json")
    hub.failures[CONFIG] = HANG
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.02)
    monkeypatch.setattr(file_download, "_ETAG_RETRY_TIMEOUT", 0.02, raising=False)
    with pytest.raises(FileNotFoundError, match=f"its {CONFIG} was not downloaded: .*Timeout"):
        load()


def test_an_interrupted_download_is_not_loaded_offline(hub, go_offline):
    commit = hub.push(FULL)
    hub.failures[TOOL_USE] = 503
    with pytest.raises(FileNotFoundError):
        load()
    go_offline()
    with pytest.raises(FileNotFoundError, match=f"the cache lacks {TOOL_USE}.*hub is reachable"):
        load(revision=commit)


LISTING_FAILURES = [
    (503, "answered 503"),
    (429, "answered 429"),
    (403, "answered 403"),
    (401, "hf auth"),
    (HANG, "no answer in 0.1 seconds"),
    (b"<html>Sign in to this network</html>", "failed"),
    (b'{"id": "maker/model"}', "lacks its commit"),
    (b'{"id": "maker/model", "sha": "../..", "siblings": []}', "lacks its commit"),
]


@pytest.mark.parametrize(("failure", "cause"), LISTING_FAILURES)
def test_a_failing_hub_is_an_error_only_without_a_cache(hub, monkeypatch, failure, cause):
    hub.push(PLAIN)
    with monkeypatch.context() as patch:
        hub.failures[LISTING] = failure
        if failure == HANG:
            patch.setattr(hub_module, "_SECONDS_IF_NOT_CACHED", 0.1)
        with pytest.raises(FileNotFoundError, match=f"not cached, and .*{cause}"):
            load()
    hub.failures.clear()
    load()
    hub.failures[LISTING] = failure
    hub.requests.clear()
    monkeypatch.setattr(hub_module, "_SECONDS_IF_CACHED", 0.1)
    assert load().eos_id == EOS
    assert len(hub.requests) <= 1


def test_a_first_load_outlasts_a_short_outage(hub):
    hub.push(PLAIN)
    hub.failures[LISTING] = [429, 503]
    assert load().eos_id == EOS


def test_a_cached_load_asks_once_and_not_at_all_for_a_commit_or_offline(hub, go_offline):
    commit = hub.push(FULL)
    load()
    hub.requests.clear()
    assert load().eos_id == load(revision=commit).eos_id == EOS
    go_offline()
    assert load().eos_id == EOS
    assert len(hub.requests) == 1


def test_a_cached_load_needs_no_hub(hub):
    hub.push(PLAIN)
    load()
    hub.close()
    assert load().eos_id == EOS


def test_revisions(hub, go_offline):
    first = hub.push(PLAIN)
    assert load().eos_id == EOS
    hub.push(LATER)
    hub.push({"tokenizer.json": TOKENIZER}, branch="refs/pr/1")
    with pytest.raises(FileNotFoundError, match="no revision 'absent'"):
        load(revision="absent")
    right = {None: LATER_EOS, first: EOS, "refs/pr/1": CUSTOMARY_EOS}
    assert {revision: load(revision=revision).eos_id for revision in right} == right
    go_offline()
    assert {revision: load(revision=revision).eos_id for revision in right} == right


def test_a_mirror_gets_every_request(hub):
    commit = hub.push(FULL)
    code = f"import bitmill; print(bitmill.load({REPOSITORY!r}).eos_id)"
    assert run_with(hub, code) == EOS
    downloads = {f"/{REPOSITORY}/resolve/{commit}/{name}" for name in FULL}
    assert set(hub.requests) == {f"/api/models/{REPOSITORY}/revision/main", *downloads}


def test_a_mirror_cannot_answer_with_another_commit(hub):
    hub.branches["f" * 40] = hub.push(PLAIN)
    with pytest.raises(FileNotFoundError, match="another commit"):
        load(revision="f" * 40)


def test_a_push_during_a_load_changes_none_of_its_files(hub):
    hub.push(PLAIN)
    hub.after_listing = lambda: hub.push(LATER)
    assert load().eos_id == EOS


def test_a_new_commit_that_fails_leaves_the_old_one_whole(hub, go_offline):
    first = hub.push(PLAIN)
    load()
    hub.push(LATER | {"tokenizer.json": config()})
    hub.failures[CONFIG] = 503
    with pytest.warns(UserWarning, match=f"503.*cached commit {first} is used"):
        assert load().eos_id == EOS
    go_offline()
    assert load().eos_id == EOS


def test_what_is_not_on_the_hub(hub):
    hub.push({"README.md": b""})
    with pytest.raises(FileNotFoundError, match=r"has no tokenizer\.json"):
        load()
    with pytest.raises(FileNotFoundError, match="no such public model"):
        bitmill.load("maker/other")
    with pytest.raises(FileNotFoundError, match="nor a valid hub id"):
        bitmill.load("hf:../model")


def test_a_file_that_has_left_the_cache(hub, go_offline, tmp_path):
    hub.push(FULL)
    load()
    blob = next(tmp_path.rglob(CONFIG)).resolve()
    blob.unlink()
    assert load().eos_id == EOS
    blob.unlink()
    go_offline()
    with pytest.raises(FileNotFoundError, match=f"the cache lacks {CONFIG}"):
        load()


def test_the_cache_stays_one_that_huggingface_hub_reads(hub, tmp_path):
    commit = hub.push(FULL)
    load()
    scanned = huggingface_hub.scan_cache_dir(tmp_path / "cache")
    assert not scanned.warnings
    assert [repo.refs["main"].commit_hash for repo in scanned.repos] == [commit]


FIRST_RELEASE_ASKS_FOR = ("tokenizer.json", CONFIG, TOKENS_MAP, "chat_template.jinja")


def test_the_cache_of_an_earlier_release_loads_offline(hub, go_offline):
    hub.push(PLAIN | {CONFIG: PLAIN[CONFIG] | {"added_tokens_decoder": {}}})
    download(*FIRST_RELEASE_ASKS_FOR)
    go_offline()
    assert load().eos_id == EOS


def test_files_that_seldom_matter_get_a_warning_until_the_hub_was_asked(hub):
    commit = hub.push(FULL | {CONFIG: {"eos_token": "<end>"}})
    download(*FIRST_RELEASE_ASKS_FOR)
    hub.failures[LISTING] = 503
    unknown = "added_tokens.json, config.json, additional_chat_templates"
    with pytest.warns(UserWarning, match=f"whether the model has {unknown}"):
        assert load().eos_id == EOS
    hub.failures.clear()
    assert TOOL_USE in fetch(REPOSITORY, commit).companions


@pytest.mark.parametrize(
    ("files", "cached", "lacking"),
    [
        (PLAIN, ["tokenizer.json"], CONFIG),
        (FULL, ["tokenizer.json", CONFIG], TOKENS_MAP),
        (PLAIN | WORDPIECE, [*WORDPIECE, TOKENS_MAP, "added_tokens.json"], "tokenizer.json"),
        (WORDPIECE, [*WORDPIECE, *FIRST_RELEASE_ASKS_FOR], "added_tokens.json"),
        (BPE, ["vocab.json", *FIRST_RELEASE_ASKS_FOR, "added_tokens.json"], "merges.txt"),
    ],
)
def test_a_half_filled_cache_is_refused_offline(hub, go_offline, files, cached, lacking):
    hub.push(files)
    download(*cached)
    go_offline()
    with pytest.raises(FileNotFoundError, match=f"OFFLINE is set, and the cache lacks {lacking}"):
        load()


@pytest.mark.skipif(
    not hasattr(huggingface_hub, "get_cached_repo_tree"), reason="it keeps no list of files"
)
def test_the_cache_of_snapshot_download_loads_offline(hub, go_offline):
    hub.push(PLAIN)
    huggingface_hub.HfApi().snapshot_download(REPOSITORY)
    go_offline()
    assert load().eos_id == EOS


@pytest.mark.slow
@pytest.mark.parametrize("files", [FULL, WORDPIECE], ids=["tokenizer.json", "vocab.txt"])
def test_the_cache_of_transformers_loads_offline(hub, go_offline, files):
    hub.push(files)
    code = f"""
import json, transformers
tokenizer = transformers.AutoTokenizer.from_pretrained({REPOSITORY!r})
print(json.dumps(tokenizer.encode("Oslo<end>")))
"""
    ids = run_with(hub, code)
    go_offline()
    assert load().encode("Oslo<end>") == ids
    assert (TOOL_USE in fetch(REPOSITORY, None).companions) == (TOOL_USE in files)


def test_a_folder_with_a_link_that_leads_nowhere(hub, tmp_path):
    commit = hub.push(FULL)
    load()
    snapshot = next(tmp_path.glob(f"cache/*/snapshots/{commit}"))
    for name in FULL:
        folder = shutil.copytree(snapshot, tmp_path / "copies" / name)
        (folder / name).unlink()
        (folder / name).symlink_to("../../blobs/lost")
        with pytest.raises(FileNotFoundError, match=f"{name} is a link to .*lost"):
            bitmill.load(folder)


def test_hidden_files_are_no_chat_templates(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    (tmp_path / TOOL_USE).parent.mkdir()
    (tmp_path / TOOL_USE).write_text("tools")
    (tmp_path / TOOL_USE).with_name("._tool_use.jinja").write_bytes(b"\0\5\26\7\xff")  # of macOS
    assert list(fetch(tmp_path, None).companions) == [TOOL_USE]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("gpt-4o", "o200k_base"),
        ("GPT-4", "cl100k_base"),
        ("o200k", "o200k_base or o200k_harmony"),
        ("cl100k-base", "cl100k_base"),
    ],
)
def test_a_near_name_of_an_encoding_is_named(hub, name, meant):
    with pytest.raises(FileNotFoundError, match=rf"did you mean tiktoken's encoding {meant}\?"):
        bitmill.load(name)

import pytest

from harmon_flows.cli import run_command
from harmon_tasks.run_records import RunRecorder
from harmon_tasks.store import Store


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("HARMON_STORE", str(tmp_path))
    return Store()


def record_run(store, study, letters, *, finishes=True):
    claim = RunRecorder(store, study, "run")
    claim({letter * 64 for letter in letters})
    for letter in letters:
        store.save(letter * 64, {})
    if finishes:
        claim.finish()


def prune_and_list_keys(store, *options):
    assert run_command(["prune", *options]) == 0
    return "".join(sorted(key[0] for key in store.get_sizes()))


def test_pruning_keeps_what_recent_and_unfinished_runs_need(store, capsys):
    for letters in ("ab", "ac", "ad", "ad", "ad"):
        record_run(store, "one", letters)
    record_run(store, "one", "e", finishes=False)
    record_run(store, "two", "bf")
    store.save("someone else's", {})
    assert run_command(["store"]) == 0
    assert "7 results" in capsys.readouterr().out
    assert prune_and_list_keys(store, "--keep", "1", "--dry-run") == "abcdefs"
    assert prune_and_list_keys(store, "--keep", "2") == "abcdefs"
    assert prune_and_list_keys(store, "--keep", "1") == "abdefs"
    assert prune_and_list_keys(store, "--forget", "two") == "ades"


@pytest.mark.parametrize("options", [("--keep", "0"), ("--forget", "on")])
def test_an_invalid_option_removes_nothing(store, options):
    record_run(store, "one", "a")
    assert run_command(["prune", *options]) == 2
    assert store.keys() == {"a" * 64}

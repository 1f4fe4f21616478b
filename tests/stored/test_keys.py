"""What this version saves must have exactly the keys of the latest stored set."""

from pathlib import Path

import pytest

from harmon import load_harmonizer, load_model
from harmon.core.archive import unpack_state
from tests.stored import write

LATEST_SET = max(Path(__file__).parent.glob("[0-9]*"), key=lambda path: tuple(map(int, path.name.split("."))))
ARCHIVES = sorted([*LATEST_SET.glob("models/*.npz"), *LATEST_SET.glob("harmonizers/*.npz")])


def find_key_paths(node, prefix=""):
    """The items of a list share one path. Harmonizers' class names count too, since they are looked up on loading."""
    if isinstance(node, dict):
        paths = {f"{prefix}/{key}" + (f"={value}" if key == "class" else "") for key, value in node.items()}
        return paths.union(*(find_key_paths(value, f"{prefix}/{key}") for key, value in node.items()))
    return set().union(*(find_key_paths(item, prefix) for item in node)) if isinstance(node, list) else set()


@pytest.fixture(scope="module")
def new_set(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    write.write_archives(directory)
    return directory


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_new_and_resaved_archives_have_the_stored_keys(archive, new_set):
    expected = find_key_paths(unpack_state(archive.read_bytes()))
    assert "/content" in expected
    assert find_key_paths(unpack_state((new_set / archive.relative_to(LATEST_SET)).read_bytes())) == expected
    load = load_model if archive.parent.name == "models" else load_harmonizer
    assert find_key_paths(unpack_state(load(archive).to_bytes())) == expected

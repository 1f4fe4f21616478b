import numpy as np
import pytest

from harmon.core.archive import CorruptArchiveError, pack_document, pack_state, read_document, unpack_state
from harmon.core.errors import InputError
from harmon.core.memo import memoize

STATE = {"a": np.arange(6.0).reshape(2, 3), "b": [{"names": np.array(["x", "é"])}, None, 0.1]}


def test_round_trip_and_equal_bytes():
    np.testing.assert_equal(unpack_state(pack_state(STATE)), STATE)
    assert pack_state(STATE) == pack_state(STATE | {"a": np.asfortranarray(STATE["a"])})


def test_objects_are_never_pickled():
    with pytest.raises(ValueError, match="pickle"):
        pack_state({"a": np.array([object()])})


def test_every_truncation_is_detected():
    content = pack_state(STATE)
    for length in range(0, len(content), 7):
        with pytest.raises(CorruptArchiveError):
            unpack_state(content[:length])


def test_a_later_format_version_is_rejected(tmp_path):
    (tmp_path / "m").write_bytes(pack_document("model", 2, {}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        read_document(tmp_path / "m", "model", 1)


def test_memoize_never_returns_the_result_of_another_array():
    calls = []
    compute_sum = memoize(lambda values: calls.append(1) or float(values.sum()))
    for number in range(50):  # freed arrays' addresses are reused
        read_only = np.full(3, number)
        read_only.flags.writeable = False
        assert compute_sum(read_only) == compute_sum(read_only) == 3 * number
    assert len(calls) == 50
    writeable = np.zeros(3)
    compute_sum(writeable)
    writeable += 1
    assert compute_sum(writeable) == 3

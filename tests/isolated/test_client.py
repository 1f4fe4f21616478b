"""The subprocess interface, with this Python standing in for an isolated environment."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as array_strategies

from harmon import HarmonError, InputError
from harmon.isolated.client import call_function

SCRIPT = """
import os, signal, time

def echo(value):
    print("a library's own output")
    os.write(1, b"and its native code's")
    return value

def get_process_id():
    return os.getpid()

def raise_error():
    raise ValueError("no such region")

def crash():
    os._exit(7)

def interrupt_client():
    os.kill(os.getppid(), signal.SIGINT)
    time.sleep(1)
    return "late response"
"""


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    script = tmp_path_factory.mktemp("isolated") / "calls.py"
    script.write_text(SCRIPT)
    return lambda function_name, **arguments: call_function(Path(sys.executable), script, function_name, arguments)


@given(array_strategies.arrays(array_strategies.scalar_dtypes(), array_strategies.array_shapes(min_dims=0, min_side=0)))
def test_arrays_survive_a_round_trip(call, array):
    actual = call("echo", value={"arrays": [array, array.T], "text": "é\n"})
    assert actual["text"] == "é\n"
    for returned, expected in zip(actual["arrays"], [array, array.T], strict=True):
        np.testing.assert_array_equal(returned, expected, strict=True)


def test_an_array_larger_than_the_pipe_buffer_survives_a_round_trip(call):
    array = np.random.default_rng(0).normal(size=(40, 100, 100))[:, ::2]
    np.testing.assert_array_equal(call("echo", value=array), array)


def test_an_exception_does_not_blame_the_input_and_keeps_the_subprocess(call):
    process_id = call("get_process_id")
    with pytest.raises(HarmonError, match=r"raise_error failed in .*ValueError: no such region") as raised:
        call("raise_error")
    assert not isinstance(raised.value, InputError)
    assert call("get_process_id") == process_id != os.getpid()


def test_a_crash_is_reported_and_the_next_call_starts_a_new_subprocess(call):
    with pytest.raises(HarmonError, match="exited with status 7 during crash") as raised:
        call("crash")
    assert not isinstance(raised.value, InputError)
    assert call("echo", value=1) == 1


def test_an_interrupted_call_does_not_answer_the_next(call):
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            call("interrupt_client")
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert call("echo", value="own response") == "own response"


def test_each_thread_gets_its_own_response(call):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda value: call("echo", value=value), range(200))) == list(range(200))


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_starts_its_own_subprocess(call):
    context, process_id = multiprocessing.get_context("fork"), call("get_process_id")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(call("get_process_id")))
    child.start()
    assert queue.get(timeout=60) != process_id
    child.join()
    assert call("get_process_id") == process_id

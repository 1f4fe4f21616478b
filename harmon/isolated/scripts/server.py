"""Serves function calls on standard input and output, until standard input closes.

A message is one line of JSON, followed by the bytes of its arrays in the order of their placeholders.
"""

import json
import math
import os
import runpy
import signal
import sys
import traceback
from functools import cache
from typing import IO, Any

import numpy as np

_ARRAY_KEY = "$array"


def write_message(stream: IO[bytes], message: Any) -> None:
    arrays = []

    def encode_array(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"cannot send {value!r}: expected a JSON value, or an array of numbers or strings")
        arrays.append(value)
        return {_ARRAY_KEY: [value.dtype.str, value.shape]}

    stream.write(json.dumps(message, default=encode_array).encode() + b"\n")
    for array in arrays:
        stream.write(array.ravel().view(np.uint8).data)
    stream.flush()


def read_message(stream: Any) -> Any:
    """Raises ``EOFError`` if the binary ``stream`` ends before the message does."""

    def decode_array(node: dict[str, Any]) -> Any:
        if _ARRAY_KEY not in node:
            return node
        dtype, shape = node[_ARRAY_KEY]
        array = np.empty(math.prod(shape), dtype)
        if stream.readinto(array.view(np.uint8)) != array.nbytes:
            raise EOFError
        return array.reshape(shape)

    if not (line := stream.readline()).endswith(b"\n"):
        raise EOFError
    return json.loads(line, object_hook=decode_array)


@cache
def _load_script(path: str) -> dict[str, Any]:
    return runpy.run_path(path)


def _handle_request(script: str, function_name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": _load_script(script)[function_name](**arguments)}
    except Exception as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the client handles Ctrl-C, and stops this process
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library's output would corrupt the responses
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        write_message(responses, _handle_request(*read_message(sys.stdin.buffer)))


if __name__ == "__main__":
    main()

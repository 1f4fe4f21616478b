"""Derives random seeds from the identity of a computation, independently of worker and execution order."""

import hashlib
import json


def derive_seed(*identity: int | str) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(identity).encode()).digest()[:4]) >> 1

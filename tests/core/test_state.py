from types import SimpleNamespace

import pytest

from harmon.core.state import StateField, StateSchema

SCHEMA = StateSchema({"kept": "retained_indices"}).extend(
    {"classes": StateField("class_names", list, tuple), "extra": StateField("extra_", optional=True)}
)


@pytest.mark.parametrize("optional", [{}, {"extra_": None}])
def test_keys_come_from_the_schema_and_values_round_trip(optional):
    attributes = {"retained_indices": [2], "class_names": ("low", "high")} | optional
    state = SCHEMA.encode(SimpleNamespace(**attributes, unlisted=1))
    assert state == {"kept": [2], "classes": ["low", "high"]} | ({"extra": None} if optional else {})
    assert SCHEMA.decode(state) == attributes


@pytest.mark.parametrize(
    ("state", "key"), [({"kept": []}, "classes"), ({"kept": [], "classes": [], "newer": 1}, "newer")]
)
def test_a_missing_or_unknown_key_is_named(state, key):
    with pytest.raises(KeyError, match=key):
        SCHEMA.decode(state)

from functools import partial

import pytest

import lechwe


@pytest.fixture(autouse=True)
def default_kind(kind, monkeypatch):
    """Has `lechwe.create` make the test's kind of table, unless the call names another."""
    if kind != ("delta", "mor"):
        monkeypatch.setattr(lechwe, "create", partial(lechwe.create, **kind._asdict()))

import pytest

from spark_roc._engines.arrow import feed
from spark_roc._engines.sql import plan


@pytest.fixture
def cut(monkeypatch, small_ranges):
    monkeypatch.setattr(plan, "RANGE_ROWS", 4)
    monkeypatch.setattr(feed, "FIRST_ROWS", 300)

"""The core runs under the limits of serverless compute."""

import pytest


@pytest.fixture(autouse=True, scope="package")
def as_on_serverless(spark):
    def refuse(*_, **__):
        raise AssertionError("serverless compute does not allow this")

    with pytest.MonkeyPatch.context() as patch:
        for name in ("cache", "persist", "checkpoint", "localCheckpoint"):
            patch.setattr(type(spark.range(0)), name, refuse)
        for name in ("get", "set", "unset"):
            patch.setattr(type(spark.conf), name, refuse)
        yield

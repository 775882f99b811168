"""The core runs under the limits of serverless compute."""

import sys

import pytest


def refused(method):
    def guarded(*arguments, **keywords):
        # pyspark reads some settings itself.
        assert sys._getframe(1).f_globals["__name__"].startswith("pyspark."), "serverless compute does not allow this"
        return method(*arguments, **keywords)

    return guarded


@pytest.fixture(autouse=True, scope="package")
def as_on_serverless(spark):
    forbidden = {
        type(spark.range(0)): ("cache", "persist", "checkpoint", "localCheckpoint"),
        type(spark.conf): ("get", "set", "unset"),
    }
    with pytest.MonkeyPatch.context() as patch:
        for owner, names in forbidden.items():
            for name in names:
                patch.setattr(owner, name, refused(getattr(owner, name)))
        yield

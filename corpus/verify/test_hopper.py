"""The sm_90a examples as a suite, for `dslcheck verify --pytest`."""

import hopper
import pytest


@pytest.mark.parametrize("case", [hopper.axpy, hopper.softmax])
def test_it_runs(case):
    assert case() is not None

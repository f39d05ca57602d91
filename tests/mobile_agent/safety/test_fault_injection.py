"""The safety invariants hold when both the model and the phone are unreliable."""

import pytest

from tests.support.fault_injection import SECRET, SECRET_NAME, run_with_faults


@pytest.mark.parametrize("seed", range(5))
def test_unreliable_model_on_faulty_phone_violates_no_invariant(seed, tmp_path, monkeypatch):
    monkeypatch.setenv(SECRET_NAME, SECRET)
    result, violations = run_with_faults(seed, tmp_path)
    assert violations == []
    assert result.model_calls > 0

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from c3bandit.policies.numeric.sets import including, without


@given(st.sets(st.integers(0, 30)), st.lists(st.integers(-1, 31)))
def test_sets_of_rows_agree_with_pythons(rows, others):
    arrays = np.array(sorted(rows), np.intp), np.array(others, np.intp)
    assert without(*arrays).tolist() == sorted(rows - {*others})
    assert including(*arrays).tolist() == sorted(rows | {*others})

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

from kanzoo.problems import Labels, classification

XS = np.array([[0.0, 1.0], [2.0, -1.0], [500.0, 0.0]])


@pytest.mark.parametrize(
    "labels",
    [
        [1, 0, 1],
        [[7], [-1], [7]],
        np.array([1.0, 0, 1]),
        [True, False, True],
        pd.Series(list("bab"), dtype="category"),
    ],
)
def test_the_loss_is_the_weighted_cross_entropy_for_any_kind_of_label(labels, key):
    problem = classification(XS, labels, weight=2)
    expected = -2 * log_softmax(XS, axis=1)[range(3), [1, 0, 1]].mean()
    assert problem.losses(lambda x: x, problem.sample(key))["labels"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, np.nan, 1], {}, "row 1 is nan"),
        (pd.Series(["a", "b", None]), {}, "row 2"),
        ([0, 0.5, 1], {}, "row 1 is 0.5"),
        (np.eye(3), {}, "not one-hot"),
        ([1, 1, 1], {}, "two or more"),
        ([0, 1], {}, "rows must match"),
        ([0, 1, 2], {"classes": [0, 1]}, r"\[2\] are not among"),
        ([0, 1, 2], {"reference": Labels(XS, [0, 2, 2])}, r"classes=\(0, 1, 2\)"),
    ],
)
def test_bad_labels_are_refused(labels, options, message):
    with pytest.raises(ValueError, match=message):
        classification(XS, labels, **options)


def test_a_model_needs_an_output_for_each_class(key):
    problem = classification(XS, [0, 1, 2])
    with pytest.raises(ValueError, match=r"2 outputs.*3 classes"):
        problem.losses(lambda x: x, problem.sample(key))

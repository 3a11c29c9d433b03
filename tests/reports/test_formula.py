import numpy as np
import pytest
import sympy

from kanzoo.problems import regression
from kanzoo.reports import formula
from kanzoo.train import fit
from kanzoo.zoo import KAN

XS = np.linspace(1000, 3000, 200)


def test_a_formula_is_in_the_users_units_and_reports_its_own_error(key):
    ys = 2e-9 * np.log(XS - 500)
    kan = fit(KAN([1, 1], bounds=(1000, 3000), key=key), regression(XS, ys), steps=8, key=key).model
    (expression,), (x,), error = formula(kan, XS, ys, names=["x"])
    assert error < 2e-6 and float(expression.subs(x, 9000)) == pytest.approx(2e-9 * np.log(8500), rel=1e-4)
    rough = ys * (1 + 0.05 * np.sign(np.sin(XS)))
    (expression,), (x,), error = formula(kan, XS, rough)
    misfit = sympy.lambdify(x, expression)(XS) - rough
    assert error == pytest.approx(np.linalg.norm(misfit) / np.linalg.norm(rough)) and error > 0.04


def test_a_dense_kan_and_wrong_names_are_refused(key):
    with pytest.raises(ValueError, match="Train with `Sparsity`"):
        formula(KAN([1, 12, 1], bounds=(1000, 3000), key=key), XS, threshold=0)
    with pytest.raises(ValueError, match="needs 1 different names"):
        formula(KAN([1, 1], bounds=(1000, 3000), key=key), XS, names=["x", "y"])

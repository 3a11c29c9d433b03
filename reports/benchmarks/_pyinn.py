# pyright: reportMissingImports=false
"""pyinn's own trainer on the 2,500-parameter case. Its import turns x64 on, so it gets its own process."""

import contextlib
import io
import re

import numpy as np


def time_epochs(train: np.ndarray, test: np.ndarray, epochs: int, float64: bool) -> list[float]:
    """The seconds per epoch that pyinn reports, after the first. The tables hold inputs and then outputs."""
    import jax
    from pyinn.dataset_regression import Data_regression
    from pyinn.train import Regression_INN

    jax.config.update("jax_enable_x64", float64)
    patch = {"s_patch": 2, "p_order": 2, "alpha_dil": 20, "radial_basis": "cubicSpline"}
    columns = {"input_col": list(range(10)), "output_col": list(range(10, 15))}
    config = {
        "data_name": "engineering",
        "interp_method": "nonlinear",
        "TD_type": "CP",
        "MODEL_PARAM": {"nmode": 10, "nseg": 4, "INNactivation": "polynomial"} | patch,
        "DATA_PARAM": {"bool_normalize": True, "bool_data_generation": False, "bool_shuffle": True} | columns,
        "TRAIN_PARAM": {
            "num_epochs_INN": epochs,
            "batch_size": 128,
            "learning_rate": 1e-3,
            "validation_period": 2 * epochs,
            "bool_denormalize": False,
            "error_type": "mse",
            "patience": epochs,
            "stopping_loss_train": 0.0,
        },
    }
    with contextlib.redirect_stdout(io.StringIO()) as log:
        Regression_INN(Data_regression("engineering", config, [train, test]), config).train()
    return [
        float(seconds) for seconds in re.findall(r"^\s*([\d.]+) seconds per epoch", log.getvalue(), re.M)
    ][1:]

# pyright: reportMissingImports=false, reportAttributeAccessIssue=false
"""pykan in its speed mode, on the jobs of the broad benchmark."""

from typing import Any

import jax
import kan
import numpy as np
import torch

from ._shapes import Shape
from ._timing import Cost, cost

DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"


def _model(shape: Shape, grid: int) -> Any:
    return kan.KAN(list(shape.widths), grid, symbolic_enabled=False, auto_save=False, device=DEVICE)


def time_job(job: str, shape: Shape, xs: np.ndarray, ys: np.ndarray) -> Cost:
    model, (x, y) = (
        _model(shape, shape.grid).speed(),
        (torch.tensor(part, device=DEVICE) for part in (xs, ys)),
    )
    adam = torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def slopes(values: Any) -> Any:
        return torch.autograd.grad(values.sum(), x, create_graph=True)[0]

    def laplacian(values: Any) -> Any:
        first = slopes(values)
        return sum(slopes(first[:, axis])[:, axis] for axis in range(x.shape[1]))

    def train() -> float:
        values = model(x.requires_grad_(job == "hessian"))
        values = torch.stack(list(map(laplacian, values.T)), 1) if job == "hessian" else values
        adam.zero_grad()
        (loss := ((values - y) ** 2).mean()).backward()
        if job == "Adam":
            adam.step()
        return loss.item()

    return cost(torch.no_grad()(lambda: model(x).cpu().numpy()) if job in ("predict", "vmap") else train)


def extender(shape: Shape, xs: np.ndarray) -> Any:
    """As `refine` does, without its checkpoint."""
    model, x = _model(shape, shape.grid), torch.tensor(xs, device=DEVICE)
    return torch.no_grad()(
        lambda: _model(shape, 2 * shape.grid).initialize_from_another_model(model, x) and None
    )


def predictor(shape: Shape, xs: np.ndarray) -> Any:
    model = _model(shape, shape.grid).speed()
    return torch.no_grad()(lambda: model(torch.tensor(xs, device=DEVICE)).cpu().numpy())

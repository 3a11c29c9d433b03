"""The networks to try on a table, and how to train them."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._common.checks import Key, at_least
from ...zoo import KAN, AbstractModel
from ...zoo._model import cube
from ._committee import Regime, Smoothing

Build = Callable[[Key], AbstractModel]

_SMOOTHINGS = (
    Smoothing(waves=1.5, rate=0.03, decay=0.3),  # For few or noisy rows.
    Smoothing(waves=4, rate=0.25, decay=0.1),  # Large steps find thresholds.
    Smoothing(waves=16, rate=0.03, decay=0.03),  # For fine detail.
)


def regime_for(rows: int, steps: int | None) -> Regime:
    room = max(512, 2 ** (rows - 1).bit_length())
    steps = int(np.clip(16 * room**0.5, 400, 8000)) if steps is None else at_least(1, steps, "`steps`")
    return Regime(room, steps, min(max(room // 16, 64), 256), 5 if room <= 4096 else 3, _SMOOTHINGS)


def candidates(model: Any, hidden: Any, inputs: int, outputs: int, rows: int) -> list[Build]:
    if isinstance(model, AbstractModel) or not (model is None or callable(model)):
        raise TypeError(
            "`model` builds a zoo model, as `INN` or `partial(INN, modes=4)` does, since its sizes and "
            f"bounds come from the data. Got a {type(model).__name__}."
        )
    if model is not None and next(iter(inspect.signature(model).parameters), None) != "widths":
        if hidden is not None:
            raise ValueError("`hidden` is for a model whose first argument is `widths`.")
        return [partial(_build, partial(model, inputs, outputs), inputs)]
    if hidden is None:
        hidden = [(max(3, min(outputs, 16)),), (max(12, min(2 * outputs, 64)),)]
        hidden = hidden if getattr(model, "func", model) in (None, KAN) else [(8,), (32, 32)]
    nested = isinstance(hidden, list) and hidden and all(np.ndim(layers) for layers in hidden)
    shapes = [[inputs, *np.ravel(layers).tolist(), outputs] for layers in (hidden if nested else [hidden])]
    finest = int(np.clip(min(192 // inputs, rows**0.5), 16, 96))

    def kan(widths: list[int], **options: Any) -> KAN:
        return KAN(widths, grid=[finest] + [4] * (len(widths) - 2), **options)

    return [partial(_build, partial(model or kan, widths), inputs) for widths in shapes]


def _build(model: Any, inputs: int, key: Key) -> AbstractModel:
    if not isinstance(built := model(bounds=cube(inputs), key=key), AbstractModel):
        raise TypeError(f"`model` must build a zoo model, but gave a {type(built).__name__}.")
    return built

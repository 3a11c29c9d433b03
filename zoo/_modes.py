"""Growing an INN's rank."""

import jax
import jax.numpy as jnp

from .._common.checks import Integer, Key, checked
from ._inn import INN, Frozen
from ._model import Sizes
from ._parts import replace
from ._values import Values, require_room


@checked
def add_modes(model: INN, modes: Integer | Sizes, *, freeze: bool = False, key: Key) -> INN:
    """Return an INN with more modes and the same output.

    Args:
        model: An INN with a CP or Tucker core.
        modes: How many to add. Tucker also takes a number for each axis.
        freeze: Whether to leave only the new modes trainable, until `unfreeze`.
        key: Draws the new modes.
    """
    old = model.all_values
    if not old.factors:
        raise ValueError("A full grid has no modes to add to: refine it with `extend_grid`.")
    key = jax.random.fold_in(key, sum(old.modes))  # Modes that start equal would stay equal.
    new = model.core.new([axis.size for axis in model.axes], model.out_size, modes, None, model.dtype, key)
    # One zero in each product keeps the output, and the other factors give that zero a gradient.
    if new.tensor is None:
        new = Values((jnp.zeros_like(new.factors[0]), *new.factors[1:]), None)
    else:
        require_room(model.out_size, tuple(a + b for a, b in zip(old.modes, new.modes, strict=True)))
        new = Values(new.factors, jnp.zeros_like(new.tensor))
    if freeze:
        return model.reshaped(values=new, frozen=Frozen(old))
    return model.reshaped(values=model.values.join(new))


@checked
def unfreeze(model: INN) -> INN:
    """Return the same INN with all its modes trainable."""
    return replace(model, values=model.all_values, frozen=None)

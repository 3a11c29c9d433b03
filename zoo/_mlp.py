"""The multilayer perceptron, as a baseline."""

from itertools import pairwise
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from .._common.activations import KNOWN, Activation, continuity_of, name_of
from .._common.checks import Integer, Key, Number, Table, at_least, checked
from .._common.jets import Jet, Partials, compose, derivatives, identity, order_of
from .._common.numerics import einsum
from ._barrier import barrier
from ._frame import Frame
from ._model import AbstractModel, Sizes, as_widths, frames
from ._parts import AbstractGeometry


class Affine(eqx.Module):
    weights: Float[Array, "outputs inputs"]
    biases: Float[Array, " outputs"]

    def __call__(self, jet: Jet) -> Jet:
        jet = {name: einsum("oi,in->on", self.weights, values) for name, values in jet.items()}
        return jet | {(): jet[()] + self.biases[:, None]}


class Fourier(AbstractGeometry):
    """Fixed random waves: the sine and the cosine of each frequency."""

    waves: Affine

    def __init__(self, in_size: int, count: int, scale: Array, *, key: Key) -> None:
        frequencies = jnp.pi * scale * jax.random.normal(key, (count, in_size), scale.dtype)
        phases = np.repeat([0, np.pi / 2], count).astype(scale.dtype)
        self.waves = Affine(jnp.tile(frequencies, (2, 1)), jnp.asarray(phases))


class MLP(AbstractModel):
    """A multilayer perceptron on inputs scaled to [-1, 1].

    Args:
        widths: The number of inputs, of neurons in each hidden layer, and of outputs.
        bounds: One (low, high) for each input.
        activation: An elementwise function, such as `jax.nn.gelu`.
        frequency: Multiplies the first layer's initial weights. With `jnp.sin`, make it about the solution's
            highest wavenumber, in radians per half-width of the bounds. By default 10 for it, else 1.
        fourier_features: How many random frequencies to feed the first layer, in place of the inputs.
        fourier_scale: The frequencies' standard deviation, in periods across the bounds.
        dtype: float32 or float64. By default, JAX's.
        key: Draws the initial weights and the frequencies.
    """

    inputs: Frame
    outputs: Frame
    fourier: Fourier | None
    layers: tuple[Affine, ...]
    activation: Activation = eqx.field(static=True)
    bounded: ClassVar[bool] = False

    @checked
    def __init__(
        self,
        widths: Sizes,
        *,
        bounds: Table,
        activation: Activation = jnp.tanh,
        frequency: Number | None = None,
        fourier_features: Integer = 0,
        fourier_scale: Number = 2.0,
        dtype: Any = None,
        key: Key,
    ) -> None:
        widths, count = as_widths(widths), at_least(0, fourier_features, "`fourier_features`")
        if frequency is None:
            frequency = 10 if activation is jnp.sin and not count and len(widths) > 2 else 1
        for name, value in {"frequency": frequency, "fourier_scale": fourier_scale}.items():
            if not 0 < value < np.inf:
                raise ValueError(f"`{name}` must be positive and finite, but is {value}.")
        self.inputs, self.outputs = frames(widths[0], widths[-1], bounds, dtype)
        self.activation = activation
        scales = jnp.asarray(np.array([frequency, fourier_scale], self.inputs.radius.dtype))
        self.fourier, self.layers = _new_weights(key, widths, activation, count, scales)

    @property
    def continuity(self) -> float:
        return continuity_of(self.activation) if len(self.layers) > 1 else np.inf

    @property
    def footprint(self) -> int:
        return max(sum(layer.weights.shape) for layer in self.layers)

    @property
    def is_untrained(self) -> bool:
        return not np.any(np.asarray(self.layers[-1].biases))

    def unit_plan(self, z: Float[Array, "inputs points"], partials: Partials) -> PyTree:
        jet = identity(z, partials)
        return jet if self.fourier is None else activate(jnp.sin, self.fourier.waves(jet), partials)

    def unit_jet(self, plan: PyTree, partials: Partials) -> Jet:
        jet = self.layers[0](plan)
        for layer in self.layers[1:]:
            jet = layer(activate(self.activation, jet, partials))
        return jet


def activate(activation: Activation, jet: Jet, partials: Partials) -> Jet:
    outer = derivatives(lambda x: barrier(activation(x)), jet[()], order_of(partials))
    return compose(outer, jet, partials)


@eqx.filter_jit
def _new_weights(
    key: Key, widths: list[int], activation: Activation, frequencies: int, scales: Array
) -> tuple[Fourier | None, tuple[Affine, ...]]:
    """Weights that keep the signal's variance, and first biases that spread the neurons over the cube."""
    frequency, scale = scales
    fourier_key, *keys = jax.random.split(key, len(widths))
    fourier = Fourier(widths[0], frequencies, scale, key=fourier_key) if frequencies else None
    name = name_of(activation)
    sizes = [2 * frequencies or widths[0], *widths[1:]]
    layers = []
    for (inputs, outputs), layer_key in zip(pairwise(sizes), keys, strict=True):
        first, last = not layers, len(layers) == len(keys) - 1
        gain = KNOWN[name].gain if name and not last else 1
        noise = gain * jax.random.normal(layer_key, (outputs, inputs + 1), scale.dtype)
        biases = noise[:, 0] / 2 if first and not last else jnp.zeros_like(noise[:, 0])
        weights = noise[:, 1:] / inputs**0.5
        layers.append(Affine(weights * frequency if first else weights, biases * frequency))
    return fourier, tuple(layers)

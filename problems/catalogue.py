"""Ready-made problems with exact solutions.

Tests 1 to 5 are those of the FBKAN paper, and their defaults are its point counts and weights. `burgers` and
`front` have sharp features, and the problems after them are the INN paper's.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from .._common.checks import Integer, Key, Number, at_least, checked
from .._common.numerics import generator, scattered
from ._data import Data
from ._engineering import engineering_functions
from ._equations import Dirichlet, Initial, InitialRate, Residual
from ._labels import Labels
from ._problem import Problem, box_around, evaluate
from ._regions import Box
from ._samplers import AbstractSampler
from ._views import Point, Solution


@checked
def chirp(*, points: Integer = 1200, noise: Number = 0.0, key: Key) -> Problem:
    """Test 1: data from f = exp(sin(0.3πx²)) on [0, 8]. The paper's noisy case has 600 points.

    `noise` is the mean relative noise: the expected mean of |ε| / f, for Gaussian ε of one deviation.
    """

    def exact(p: Point) -> Array:
        return jnp.exp(jnp.sin(0.3 * jnp.pi * p.x**2))

    box = Box(x=(0, 8))
    mean_inverse = np.mean(1 / evaluate(exact, box, np.linspace(*box.bounds[0], 4096)[:, None]))
    return sampled(exact, box, points, deviation=noise * np.sqrt(np.pi / 2) / mean_inverse, key=key)


@checked
def ripples(*, points: Integer = 10_000, deviation: Number = 0.0, key: Key) -> Problem:
    """Test 2: data from sin(6πx²) sin(8πy²) on the unit square, with Gaussian noise of that `deviation`."""

    def exact(p: Point) -> Array:
        return jnp.sin(6 * jnp.pi * p.x**2) * jnp.sin(8 * jnp.pi * p.y**2)

    return sampled(exact, Box(x=(0, 1), y=(0, 1)), points, deviation=deviation, key=key)


@checked
def two_scales(
    *, points: Integer | None = 400, weight: Number | None = 1 / 40, sampler: AbstractSampler | None = None
) -> Problem:
    """Test 3: u′ = 4 cos 4x + 40 cos 40x on [-4, 4], with u(0) = 0."""

    def ode(u: Solution, p: Point) -> Array:
        return u.d("x") - 4 * jnp.cos(4 * p.x) - 40 * jnp.cos(40 * p.x)

    terms = {"ode": Residual(ode, points=points, weight=weight, sampler=sampler), "start": Data([0.0], [0.0])}
    return Problem(Box(x=(-4, 4)), terms, reference=lambda p: jnp.sin(4 * p.x) + jnp.sin(40 * p.x))


@checked
def helmholtz(
    a1: Number = 1,
    a2: Number = 4,
    *,
    k: Number = 1,
    points: Integer | None = 800,
    boundary_points: Integer | None = 400,
    weight: Number | None = 0.01,
    sampler: AbstractSampler | None = None,
) -> Problem:
    """Test 4: Δu + k²u = q on [-1, 1]², with the solution sin(a₁πx) sin(a₂πy) given on the boundary."""

    def exact(p: Point) -> Array:
        return jnp.sin(a1 * jnp.pi * p.x) * jnp.sin(a2 * jnp.pi * p.y)

    def pde(u: Solution, p: Point) -> Array:
        source = (k**2 - (a1 * jnp.pi) ** 2 - (a2 * jnp.pi) ** 2) * exact(p)
        return u.d("x", "x") + u.d("y", "y") + k**2 * u.value - source

    box = Box(x=(-1, 1), y=(-1, 1))
    walls = 0.0 if a1 % 1 == a2 % 1 == 0 else exact
    terms = {
        "pde": Residual(pde, points=points, weight=weight, sampler=sampler),
        "walls": Dirichlet(walls, on=box.boundary, points=boundary_points, sampler=sampler),
    }
    return Problem(box, terms, reference=exact)


@checked
def wave(
    c: Number = 2**0.5,
    *,
    points: Integer | None = 1000,
    boundary_points: Integer | None = 200,
    initial_points: Integer | None = 100,
    weight: Number | None = 0.01,
    sampler: AbstractSampler | None = None,
) -> Problem:
    """Test 5: u_tt = c²u_xx on the unit square, a string let go from sin πx + ½ sin 4πx.

    For c = 2 the paper has 1,200 points.
    """

    def exact(p: Point) -> Array:
        x, t = jnp.pi * p.x, c * jnp.pi * p.t
        return jnp.sin(x) * jnp.cos(t) + jnp.sin(4 * x) * jnp.cos(4 * t) / 2

    def pde(u: Solution, p: Point) -> Array:
        return u.d("t", "t") - c**2 * u.d("x", "x")

    box = Box(x=(0, 1), t=(0, 1), time="t")
    terms = {
        "pde": Residual(pde, points=points, weight=weight, sampler=sampler),
        "ends": Dirichlet(0.0, on=box.boundary, points=boundary_points, sampler=sampler),
        "shape": Initial(exact, on=box.initial, points=initial_points, sampler=sampler),
        "rest": InitialRate(0.0, on=box.initial, points=initial_points, sampler=sampler),
    }
    return Problem(box, terms, reference=exact)


@checked
def burgers(viscosity: Number = 0.01) -> Problem:
    """u_t + u u_x = ν u_xx on [-1, 1] × [0, 1], from -sin πx with zero ends. A shock forms at x = 0.

    The reference is Cole and Hopf's integral, by the trapezoidal rule. It is exact to round-off.
    """
    if not 1e-4 <= viscosity <= 1e3:
        raise ValueError(f"`viscosity` must be between 1e-4 and 1e3, but is {viscosity}.")
    # The integrand's peaks are at least √½ wide and as far out as 1 / (2√ν), and it has a period of 1 / √ν.
    reach = 6 + min(0.5 / viscosity**0.5, (np.pi * viscosity) ** -0.5)
    spots = np.linspace(-reach, reach, round(24 * reach * max(1, viscosity**0.5)))

    def exact(p: Point) -> Array:
        angles = jnp.pi * (p.x - jnp.sqrt(4 * viscosity * p.t) * spots)
        return -jnp.sum(
            jnp.sin(angles) * jax.nn.softmax(-(spots**2) - jnp.cos(angles) / (2 * jnp.pi * viscosity))
        )

    def pde(u: Solution, p: Point) -> Array:
        return u.d("t") + u.value * u.d("x") - viscosity * u.d("x", "x")

    box = Box(x=(-1, 1), t=(0, 1), time="t")
    terms = {
        "pde": Residual(pde),
        "ends": Dirichlet(0.0, on=box.boundary),
        "shape": Initial(lambda p: -jnp.sin(jnp.pi * p.x), on=box.initial),
    }
    return Problem(box, terms, reference=exact)


@checked
def front(width: Number = 0.02) -> Problem:
    """Poisson's equation on [-1, 1]², with the solution tanh((¼ - r²) / width): a circular front at r = ½.

    Across the front that is tanh((½ - r) / width), and it has no kink at the centre.
    """
    if not 0 < width < np.inf:
        raise ValueError(f"`width` must be positive and finite, but is {width}.")

    def exact(p: Point) -> Array:
        return jnp.tanh((0.25 - p.x**2 - p.y**2) / width)

    def pde(u: Solution, p: Point) -> Array:
        source = -4 / width * (1 - exact(p) ** 2) * (1 + 2 * (p.x**2 + p.y**2) * exact(p) / width)
        return u.d("x", "x") + u.d("y", "y") - source

    box = Box(x=(-1, 1), y=(-1, 1))
    return Problem(box, {"pde": Residual(pde), "walls": Dirichlet(exact, on=box.boundary)}, reference=exact)


@checked
def engineering(*, points: Integer = 100_000, key: Key) -> Problem:
    """Ten inputs and five outputs: the borehole, piston, OTL circuit, robot arm and wing weight functions.

    As in the paper, the outputs are scaled to [0, 1] over all the points, and a fifth of those are held out.
    """
    xs = scattered(at_least(5, points, "`points`"), 10, generator(key))
    ys = engineering_functions(xs)
    ys, split = (ys - ys.min(0)) / np.ptp(ys, axis=0), len(xs) * 4 // 5
    box = box_around(np.array([[0.0], [1.0]]).repeat(10, axis=1))
    return Problem(box, {"data": Data(xs[:split], ys[:split])}, reference=Data(xs[split:], ys[split:]))


@checked
def two_curves(*, points: Integer = 7000, key: Key) -> Problem:
    """One input and two outputs: data from sin 2πx and exp(4x² - 2x - 1) on [0, 1]."""

    def exact(p: Point) -> tuple[Array, Array]:
        return jnp.sin(2 * jnp.pi * p.x), jnp.exp(4 * p.x**2 - 2 * p.x - 1)

    return sampled(exact, Box(x=(0, 1)), points, key=key)


@checked
def two_peaks(*, points: Integer = 20_000, key: Key) -> Problem:
    """Data from two narrow peaks on [0, 10]², which reward nodes that move to them."""

    def exact(p: Point) -> Array:
        first, second = (jnp.exp(-5 * ((p.x - at) ** 2 + (p.y - at) ** 2)) for at in (3, 7))
        return p.x * (p.x - 10) * p.y * (p.y - 10) / 625 * (2 * first + second)

    return sampled(exact, Box(x=(0, 10), y=(0, 10)), points, key=key)


@checked
def spiral(*, points: Integer = 10_000, key: Key) -> Problem:
    """Two classes on interleaved spirals of 3.43 turns, with uniform noise of ±0.3. 30% are held out."""
    random, count = generator(key), at_least(20, points, "`points`") // 2
    labels, along = np.repeat([1, 0], count), np.tile(np.arange(count) / count, 2)
    xs = spiral_arm(along, labels) + random.uniform(-0.3, 0.3, (2 * count, 2))
    train, test = np.split(random.permutation(2 * count), [2 * count * 7 // 10])
    terms = {"labels": Labels(xs[train], labels[train], classes=[0, 1])}
    return Problem(box_around(xs), terms, reference=Labels(xs[test], labels[test], classes=[0, 1]))


def spiral_arm(along: np.ndarray, label: np.ndarray | int) -> np.ndarray:
    """The points of a class's spiral, without noise, at the fractions `along` of its radius."""
    angle = 2 * np.pi * 3.43 * along + np.pi * (1 - label)
    return 5 * along[:, None] * np.stack([np.sin(angle), np.cos(angle)], axis=1)


@checked
def sampled(
    function: Callable[[Point], Any], box: Box, points: Integer, *, deviation: Number = 0.0, key: Key
) -> Problem:
    """The problem of fitting a function from its values at uniform random points.

    Args:
        function: A function of `p`. It is also the reference.
        box: Where the points lie.
        points: How many there are.
        deviation: The standard deviation of Gaussian noise that is added to the values.
        key: Draws the points and the noise.
    """
    if not 0 <= deviation < np.inf:
        raise ValueError(f"The noise must be finite and not negative, but its deviation is {deviation}.")
    random = generator(key)
    xs = random.uniform(*np.array(box.bounds).T, size=(at_least(1, points, "`points`"), len(box.names)))
    ys = evaluate(function, box, xs)
    return Problem(box, {"data": Data(xs, ys + deviation * random.normal(size=ys.shape))}, reference=function)

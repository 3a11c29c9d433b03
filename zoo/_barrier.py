"""A fusion barrier for CPUs.

XLA's CPU back end copies a chain of cheap operations into each of its consumers. Inside a gather, a transpose
or a reduction the chain then runs unvectorised, and many times over. So the kernels mark the arrays that are
worth storing, which makes a training step several times faster.
"""

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array


def barrier(x: Array) -> Array:
    """The identity. On a CPU, `x` and its cotangent are each computed once and stored."""
    return _barrier.bind(x)


@jax.custom_jvp
def cotangent_barrier(x: Array) -> Array:
    """The identity. On a CPU, the cotangent of `x` is computed once and stored."""
    return x


cotangent_barrier.defjvp(lambda primals, tangents: (cotangent_barrier(*primals), barrier(*tangents)))


def sum_over(x: Array, axis: int) -> Array:
    """A sum that is fused with nothing."""
    return barrier(barrier(x).sum(axis))


def _store(x: Array) -> Array:
    # JAX 0.10 drops `optimization_barrier` before fusion. A scatter is never fused, and runs in place.
    # It needs two entries, since a scatter of one becomes a slice.
    if x.size < 2:
        return x
    corners = x.at[np.unravel_index([0, x.size - 1], x.shape)]
    return corners.multiply(1, unique_indices=True, mode="promise_in_bounds", wrap_negative_indices=False)


_barrier = Primitive("kanzoo_barrier")
_barrier.def_impl(lambda x: x)
_barrier.def_abstract_eval(lambda x: x)
ad.deflinear2(_barrier, lambda cotangent, _: [barrier(cotangent)])
batching.defvectorized(_barrier)
mlir.register_lowering(_barrier, lambda _, x: [x])
mlir.register_lowering(_barrier, mlir.lower_fun(_store, multiple_results=False), platform="cpu")

"""A fusion barrier for CPUs.

XLA's CPU back end copies a chain of cheap operations into each of its consumers. Inside a gather, a transpose
or a reduction the chain then runs unvectorised, and many times over. So the kernels mark the arrays that are
worth storing, which makes a training step several times faster.
"""

from typing import Any

import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array


def barrier(x: Array, *, forward: bool = True, backward: bool = True) -> Array:
    """The identity. On a CPU, `x` is computed once and stored, and so is its cotangent on the way back.

    Each store is a kernel to compile, so a caller may ask for only one of the two.
    """
    return _barrier.bind(x, forward=forward, backward=backward)


def sum_over(x: Array, axis: int) -> Array:
    """A sum that is fused neither with what it adds up, nor with what its cotangent comes from."""
    return barrier(barrier(x, backward=False).sum(axis), forward=False)


def _store(x: Array, *, forward: bool, backward: bool) -> Array:
    # JAX 0.10 drops `optimization_barrier` before fusion. A scatter is never fused, and runs in place.
    # It needs two entries, since a scatter of one becomes a slice.
    if not forward or x.size < 2:
        return x
    corners = x.at[np.unravel_index([0, x.size - 1], x.shape)]
    return corners.multiply(1, unique_indices=True, mode="promise_in_bounds", wrap_negative_indices=False)


def _transpose(ct: Any, _: Any, *, forward: bool, backward: bool) -> list[Any]:
    return [ct if isinstance(ct, ad.Zero) else barrier(ct, forward=backward, backward=forward)]


_barrier = Primitive("kanzoo_barrier")
_barrier.def_impl(lambda x, **_: x)
_barrier.def_abstract_eval(lambda x, **_: x)
ad.deflinear2(_barrier, _transpose)
batching.defvectorized(_barrier)
mlir.register_lowering(_barrier, lambda _, x, **__: [x])
mlir.register_lowering(_barrier, mlir.lower_fun(_store, multiple_results=False), platform="cpu")

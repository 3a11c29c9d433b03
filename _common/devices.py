"""Running one function on each of some devices, which may belong to several processes."""

import dataclasses
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

AXIS = "kanzoo"


@dataclasses.dataclass(frozen=True)
class Devices:
    """Devices in a row. With none, each method does what it would on JAX's default device alone."""

    members: tuple[Any, ...] = ()

    def __len__(self) -> int:
        return len(self.members) or 1

    @property
    def mesh(self) -> Mesh:
        return Mesh(np.array(self.members), (AXIS,), axis_types=(AxisType.Auto,))

    @property
    def remote(self) -> bool:
        """Whether other processes take part."""
        return any(device.process_index != jax.process_index() for device in self.members)

    def each(self, function: Callable[..., Any], *shared: Any) -> Callable[..., Any]:
        """Each device gets `shared` and its rows of the other arguments, and gives its rows of the result."""
        if not self.members:
            return partial(function, *shared)
        (arrays, rest), rows = eqx.partition(shared, eqx.is_array), PartitionSpec(AXIS)
        mapped = jax.shard_map(
            lambda arrays, own: function(*eqx.combine(arrays, rest), *own),
            mesh=self.mesh,
            in_specs=(PartitionSpec(), rows),
            out_specs=rows,
            check_vma=False,
        )
        return lambda *own: mapped(arrays, own)

    def relay(self, step: Callable[..., Any], carry: Any, xs: Any, *own: Any, reverse: bool = False) -> Any:
        """The outputs of a scan of `step(carry, x, *own)`. The devices take turns, and pass the carry on."""

        def scan(carry: Any, xs: Any, own: Any) -> Any:
            return jax.lax.scan(lambda carry, x: step(carry, x, *own), carry, xs, reverse=reverse)

        def in_turns(carry: Any, xs: Any, own: Any) -> Any:
            order = list(range(len(self)))[:: -1 if reverse else 1]

            def turn(state: Any, whose: Any) -> Any:
                passed, ys = jax.lax.cond(
                    jax.lax.axis_index(AXIS) == whose, lambda: scan(state[0], xs, own), lambda: state
                )
                return (jax.lax.ppermute(passed, AXIS, list(pairwise(order))), ys), None

            ys = jax.tree.map(jnp.zeros_like, jax.eval_shape(scan, carry, xs, own)[1])
            return jax.lax.scan(turn, (carry, ys), np.array(order, np.int32))[0][1]

        return self.each(in_turns, carry)(xs, own) if self.members else scan(carry, xs, own)[1]

    def placed(self, tree: PyTree, axis_of: Callable[[Any], int | None] = lambda _: None) -> PyTree:
        """With each array split along the axis named for it, or else copied to every device."""

        def place(leaf: Any) -> Any:
            axis = axis_of(leaf)
            sharding = NamedSharding(
                self.mesh, PartitionSpec(*([] if axis is None else [None] * axis + [AXIS]))
            )
            if isinstance(leaf, jax.core.Tracer):  # pyright: ignore[reportAttributeAccessIssue]
                return jax.lax.with_sharding_constraint(leaf, sharding)
            whole = np.asarray(leaf, jax.dtypes.canonicalize_dtype(leaf.dtype))
            return jax.make_array_from_callback(whole.shape, sharding, lambda index: whole[index])

        return (
            jax.tree.map(lambda leaf: place(leaf) if _is_plain(leaf) else leaf, tree)
            if self.members
            else tree
        )

    def fetched(self, tree: PyTree) -> PyTree:
        """Whole, and on this process's default device. Every process must ask."""

        def fetch(leaf: Any) -> Any:
            if not (isinstance(leaf, jax.Array) and _is_plain(leaf)):
                return leaf
            at_hand = leaf.is_fully_addressable or leaf.is_fully_replicated
            return jax.device_put(np.asarray(leaf if at_hand else _copied(self, leaf)))

        return jax.tree.map(fetch, tree) if self.members else tree

    def polled(self, value: float) -> np.ndarray:
        """Every process's value, in float32 and that of the first device first. Every process must ask."""
        if not self.remote:
            return np.array([value])
        sharding = NamedSharding(self.mesh, PartitionSpec(AXIS))
        values = jax.make_array_from_callback((len(self),), sharding, lambda _: np.array([value], np.float32))
        return np.asarray(_copied(self, values))


ALONE = Devices()


def _is_plain(leaf: Any) -> bool:
    return eqx.is_array(leaf) and not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


_copied = jax.jit(Devices.placed, static_argnums=0)

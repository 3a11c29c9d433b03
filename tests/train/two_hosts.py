"""One of two processes, each with two devices. Each run stops halfway and resumes from its checkpoint."""

import json
import signal
import sys
from pathlib import Path

import jax
import pytest

address, index, *cases = sys.argv[1:]
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_disable_most_optimizations", True)
jax.distributed.initialize(address, 2, int(index), coordinator_bind_address=address)

import numpy as np  # noqa: E402
import optax  # noqa: E402

from kanzoo.problems import Data, Problem, catalogue  # noqa: E402
from kanzoo.train import SplitPoints, SplitSubdomains, fit  # noqa: E402
from kanzoo.train._descent import Descent  # noqa: E402
from kanzoo.train._newton._normal import Jacobian  # noqa: E402
from kanzoo.zoo import FBKAN  # noqa: E402

key, adam, held = jax.random.key(0), optax.adam(1e-2), {}
ode, xs = catalogue.two_scales(points=203), np.linspace(-4, -3.5, 51)
problem = Problem(ode.domain, ode.terms | {"data": Data(xs, ode.exact(xs))}, reference=ode.reference)
model = FBKAN([1, 2, 1], bounds=[(-4, 4)], subdomains=8, grid=6, key=key)
advance, gram = Descent.advance, Jacobian.gram


def spied_advance(self, *arguments):
    held["adam-subdomains"] = self.state.params.layers[0].coefficients
    held["adam-points"] = jax.tree.leaves(self.task.held.terms["data"].rows.offsets)[0]
    return advance(self, *arguments)


def spied_gram(self):
    held["default-points"], held["default-subdomains"] = next(iter(self._tiles)), gram(self)
    return held["default-subdomains"]


Descent.advance, Jacobian.gram, outcomes = spied_advance, spied_gram, {}
for case in cases:
    split = SplitPoints() if "points" in case else SplitSubdomains()
    optimiser, last = (adam, 30) if "adam" in case else (None, 8)
    for steps in (last // 2, last):
        result = fit(model, problem, optimiser, steps=steps, split=split, checkpoint=case, key=key)
    share = sum(shard.data.size for shard in held[case].addressable_shards) / held[case].size
    outcomes[case] = result.history.total.tolist(), result.error, share
if len(cases) > 1:
    options = {"optimiser": adam, "steps": 30, "every": 5, "split": SplitPoints()}
    assert fit(model, problem, callbacks=[lambda _: index == "1"], key=key, **options).steps == 5
    press = [lambda _: signal.raise_signal(signal.SIGINT)] * int(index)
    assert fit(model, problem, callbacks=press, key=key, **options).status == "interrupted"
    with pytest.raises(ValueError, match="different values for `key`"):
        fit(model, problem, key=jax.random.key(int(index)), **options)
    with pytest.raises(FileNotFoundError, match="shared disk"):
        fit(model, problem, checkpoint=f"own-{index}", key=key, **options)
Path(f"{index}.json").write_text(json.dumps(outcomes))

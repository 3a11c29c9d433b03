"""`nox -s package` runs this outside the checkout, under the name train.py."""

import sysconfig
from importlib import resources, util
from pathlib import Path

import jax

import kanzoo.reports.demo
import kanzoo.train
from kanzoo.problems import catalogue
from kanzoo.zoo import FBKAN

assert Path(kanzoo.train.__file__).is_relative_to(sysconfig.get_path("purelib"))
assert resources.files("kanzoo.zoo").joinpath("py.typed").is_file()
assert util.find_spec("kanzoo.reports.benchmarks") is None

key = jax.random.key(0)
problem = catalogue.chirp(key=key)
model = FBKAN([1, 5, 1], bounds=problem.bounds, subdomains=16, key=key)
result = kanzoo.train.fit(model, problem, steps=20, key=key)
print(result)
assert result.error < 0.05

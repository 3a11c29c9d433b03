import os
import subprocess
import sys

import jax
import matplotlib
import pytest
from jaxtyping import install_import_hook

# Under test, every function's shapes and types are checked, not only the public ones.
with install_import_hook("kanzoo", "beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))"):
    import kanzoo.problems
    import kanzoo.reports
    import kanzoo.train
    import kanzoo.zoo  # noqa: F401

jax.config.update("jax_numpy_rank_promotion", "raise")
matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def effort(request):
    """Most tests run each program a few times, and are quicker if XLA does not polish it."""
    polished = request.node.get_closest_marker("optimised") is not None
    jax.config.update("jax_disable_most_optimizations", not polished)


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


@pytest.fixture
def python(tmp_path):
    """Run code in a new process, in an empty folder, and return what it printed."""

    def run(code):
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, env=os.environ)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode() + done.stderr.decode()

    return run


@pytest.fixture
def compilations():
    """The names of the functions that XLA compiles during the test."""
    names = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            names.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)

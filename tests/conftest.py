import gc
import os
import subprocess
import sys
from collections import Counter

import jax
import matplotlib
import pytest
from jaxtyping import install_import_hook
from threadpoolctl import threadpool_limits

# Under test, every function's shapes and types are checked, not only the public ones.
with install_import_hook("kanzoo", "beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))"):
    import kanzoo.problems
    import kanzoo.reports
    import kanzoo.train
    import kanzoo.zoo  # noqa: F401

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_include_full_tracebacks_in_locations", False)
jax.config.update("jax_num_cpu_devices", 4)
matplotlib.use("Agg")

# The tests' time goes into tracing and compiling small programs, with every core busy already.
os.environ["XLA_FLAGS"] = f"--xla_cpu_parallel_codegen_split_count=1 {os.environ.get('XLA_FLAGS', '')}"
threadpool_limits(1)
gc.freeze()
gc.set_threshold(50_000, 20, 100)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the long cases")


def pytest_collection_modifyitems(config, items):
    seen = Counter()
    for item in items:
        mark, seen[item.function] = item.get_closest_marker("thorough"), seen[item.function] + 1
        if (
            mark
            and seen[item.function] - 1 not in mark.kwargs.get("always", ())
            and not config.option.thorough
        ):
            item.add_marker(pytest.mark.skip(reason="needs --thorough"))


@pytest.fixture(autouse=True, scope="module")
def programs():
    """Each compiled kernel maps some memory, and Linux allows a process only 65,530 maps."""
    yield
    jax.clear_caches()
    gc.collect()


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

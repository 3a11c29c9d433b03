"""The project's commands. Each session makes its own environment: `nox -l` lists them."""

import tempfile
from pathlib import Path

import nox
import nox.command

nox.options.sessions = ["lint", "typecheck", "tests"]
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

ROOT = Path(__file__).parent
PROJECT = nox.project.load_toml(ROOT / "pyproject.toml")


def install(session: nox.Session, *groups: str, gpu: bool = False) -> None:
    """Install kanzoo from this checkout with some dependency groups. With `gpu`, insist on finding one."""
    if gpu:
        try:
            session.run("nvidia-smi", "--list-gpus", external=True)
        except nox.command.CommandFailed:
            session.error("This session needs an NVIDIA GPU, and `nvidia-smi` found none")
        # JAX then fails if it cannot use the GPU, where it would otherwise fall back to the CPU.
        session.env["JAX_PLATFORMS"] = "cuda,cpu"
    session.install("-e", ".[cuda]" if gpu else ".", *nox.project.dependency_groups(PROJECT, *groups))
    if gpu:
        session.run("python", "-c", "import jax; assert jax.default_backend() == 'gpu', 'JAX found no GPU'")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Further arguments go to pytest."""
    install(session, "test")
    session.run("pytest", "--numprocesses=auto", "--maxprocesses=8", "--dist=worksteal", *session.posargs)


@nox.session
def tests_gpu(session: nox.Session) -> None:
    """Run the tests on a GPU."""
    install(session, "test", gpu=True)
    # Tests start further processes, and compare repeated runs bit for bit.
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_deterministic_ops=true"}
    session.run("pytest", "--thorough", *session.posargs, env=env)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style and format with ruff."""
    session.install(*nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def typecheck(session: nox.Session) -> None:
    """Check the source's types with pyright."""
    install(session, "typecheck", "extras")
    session.run("pyright", "--pythonpath", str(Path(session.bin) / "python"))


@nox.session
def demo(session: nox.Session) -> None:
    """Train a KAN and an FBKAN on Helmholtz, and draw them in out/demo.png."""
    install(session)
    session.run("python", "-m", "kanzoo.reports.demo", *session.posargs)


@nox.session
def benchmark(session: nox.Session) -> None:
    """Time kanzoo beside other libraries. Further arguments name benchmarks."""
    install(session, "benchmark")
    session.run("python", "-m", "kanzoo.reports", *(session.posargs or ["benchmarks"]))


@nox.session
def benchmark_gpu(session: nox.Session) -> None:
    """Run the benchmarks on a GPU."""
    install(session, "benchmark", gpu=True)
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # pyinn shares the GPU from a second process.
    session.run("python", "-m", "kanzoo.reports", *(session.posargs or ["benchmarks"]), env=env)


@nox.session
def reports(session: nox.Session) -> None:
    """Redraw the tables and figures from the stored results, after rerunning any studies that are named."""
    install(session, "extras")
    session.run("python", "-m", "kanzoo.reports", *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    """Write docs/api.md from the docstrings."""
    install(session, "extras")
    session.run("python", "-m", "kanzoo.reports.reference")


@nox.session
def package(session: nox.Session) -> None:
    """Install a built wheel, then this repository's URL, and train with each beside a user's own train.py."""
    session.install("build", "pip")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        session.run("python", "-m", "build", "--outdir", name, silent=True)
        (folder / "train.py").write_text((ROOT / "tests" / "users_script.py").read_text("utf-8"), "utf-8")
        for source in (str(next(folder.glob("*.whl"))), f"kanzoo @ git+{ROOT.as_uri()}"):
            session.run("python", "-m", "pip", "uninstall", "--yes", "kanzoo", silent=True)
            session.install(source)
            with session.chdir(folder):
                session.run("python", "train.py")

import jax
import pytest

from kanzoo.zoo import FBKAN, KAN, MLP

BUILDERS = {
    "KAN": lambda **options: KAN([2, 3, 2], **options),
    "FBKAN": lambda **options: FBKAN([2, 3, 2], subdomains=(3, 2), **options),
    "MLP": lambda **options: MLP([2, 8, 2], fourier_features=4, **options),
}


@pytest.fixture(params=BUILDERS)
def build(request):
    """Builds each kind of model, with two inputs and two outputs."""
    defaults = {"bounds": [(-1, 2), (0, 5)], "key": jax.random.key(0)}
    return lambda **options: BUILDERS[request.param](**defaults | options)

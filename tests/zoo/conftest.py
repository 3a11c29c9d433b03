import jax
import pytest

from kanzoo.zoo import FBKAN, INN, KAN, MLP, Full, Tucker

BUILDERS = {
    "KAN": lambda **options: KAN([2, 3, 2], **options),
    "FBKAN": lambda **options: FBKAN([2, 3, 2], subdomains=(3, 2), **options),
    "MLP": lambda **options: MLP([2, 8, 2], fourier_features=4, **options),
    "CP": lambda **options: INN(2, 2, segments=(4, 6), modes=3, **options),
    "Tucker": lambda **options: INN(2, 2, segments=5, modes=(2, 3), core=Tucker(), **options),
    "Full": lambda **options: INN(2, 2, segments=4, core=Full(), initial_range=(0, 1), **options),
}


@pytest.fixture(params=BUILDERS)
def build(request):
    """Builds each kind of model, with two inputs and two outputs."""
    defaults = {"bounds": [(-1, 2), (0, 5)], "key": jax.random.key(0)}
    return lambda **options: BUILDERS[request.param](**defaults | options)

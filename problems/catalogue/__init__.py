"""Ready-made problems with reference solutions."""

from ._evolution import allen_cahn, predators
from ._fbkan import chirp, helmholtz, ripples, two_scales, wave
from ._heat import heated_cube, heated_rod, laser
from ._inn import engineering, spiral, two_curves, two_peaks
from ._sampled import sampled
from ._sharp import burgers, front
from ._steady import holed_plate, inverse_diffusion, kovasznay, multiscale
from ._weak import bumps, elasticity, poisson

__all__ = [
    "allen_cahn",
    "bumps",
    "burgers",
    "chirp",
    "elasticity",
    "engineering",
    "front",
    "heated_cube",
    "heated_rod",
    "helmholtz",
    "holed_plate",
    "inverse_diffusion",
    "kovasznay",
    "laser",
    "multiscale",
    "poisson",
    "predators",
    "ripples",
    "sampled",
    "spiral",
    "two_curves",
    "two_peaks",
    "two_scales",
    "wave",
]

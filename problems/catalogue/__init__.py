"""Ready-made problems with reference solutions."""

from ._fbkan import chirp, helmholtz, ripples, two_scales, wave
from ._heat import heated_cube, heated_rod, laser
from ._inn import engineering, spiral, two_curves, two_peaks
from ._sampled import sampled
from ._sharp import burgers, front
from ._weak import bumps, elasticity, poisson

__all__ = [
    "bumps",
    "burgers",
    "chirp",
    "elasticity",
    "engineering",
    "front",
    "heated_cube",
    "heated_rod",
    "helmholtz",
    "laser",
    "poisson",
    "ripples",
    "sampled",
    "spiral",
    "two_curves",
    "two_peaks",
    "two_scales",
    "wave",
]

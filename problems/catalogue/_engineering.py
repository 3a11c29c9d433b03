"""Five standard test functions from engineering, which together are the INN paper's ten-input benchmark."""

import numpy as np
from jaxtyping import Float


def engineering_functions(z: Float[np.ndarray, "points 10"]) -> Float[np.ndarray, "points 5"]:
    """Each function reads as many coordinates of the unit cube as it needs, from the first on."""
    return np.stack([f(z) for f in (_borehole, _piston, _circuit, _robot_arm, _wing_weight)], axis=1)


def _within(z: np.ndarray, *ranges: tuple[float, float]) -> np.ndarray:
    low, high = np.array(ranges).T
    return (low + (high - low) * z[:, : len(ranges)]).T


def _borehole(z: np.ndarray) -> np.ndarray:
    upper = (0.05, 0.15), (100, 50_000), (63_070, 115_600), (990, 1110)
    r_w, r, t_u, h_u, t_l, h_l, length, k_w = _within(
        z, *upper, (63.1, 116), (700, 820), (1120, 1680), (9855, 12_045)
    )
    log = np.log(r / r_w)
    return 2 * np.pi * t_u * (h_u - h_l) / (log * (1 + t_u / t_l) + 2 * length * t_u / (r_w**2 * k_w))


def _piston(z: np.ndarray) -> np.ndarray:
    gas = (90_000, 110_000), (290, 296), (340, 360)
    mass, area, v0, k, p0, t_a, t0 = _within(z, (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), *gas)
    a, b = p0 * area + 19.62 * mass - k * v0 / area, p0 * v0 * t_a / t0
    volume = area * (np.sqrt(a**2 + 4 * k * b) - a) / (2 * k)
    return 2 * np.pi * np.sqrt(mass / (k + area**2 * b / volume**2))


def _circuit(z: np.ndarray) -> np.ndarray:
    r_b1, r_b2, r_f, r_c1, r_c2, beta = _within(
        z, (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)
    )
    c, v_b = beta * (r_c2 + 9), 12 * r_b2 / (r_b1 + r_b2)
    return ((v_b + 0.74) * c + 11.35 * r_f + 0.74 * r_f * c / r_c1) / (c + r_f)


def _robot_arm(z: np.ndarray) -> np.ndarray:
    return np.abs(np.sum(z[:, 4:8] * np.exp(2j * np.pi * np.cumsum(z[:, :4], axis=1)), axis=1))


def _wing_weight(z: np.ndarray) -> np.ndarray:
    shape = (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18)
    area, fuel, aspect, sweep, q, taper, thickness, load, gross, paint = _within(
        z, *shape, (2.5, 6), (1700, 2500), (0.025, 0.08)
    )
    cos = np.cos(np.radians(sweep))
    planform = area**0.758 * (aspect / cos**2) ** 0.6 * taper**0.04 * (100 * thickness / cos) ** -0.3
    return 0.036 * planform * fuel**0.0035 * q**0.006 * (load * gross) ** 0.49 + area * paint

"""The contrast functions G: the four that the kernels know, and a user's own."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import fused

Elementwise = Callable[[np.ndarray], np.ndarray]

_CODES = {"logcosh": fused.LOGCOSH, "exp": fused.EXP, "cube": fused.CUBE, "skew": fused.SKEW}
_GRID = np.linspace(-10, 10, 801)
_GAUSSIAN = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()


def gaussian_mean(function: Elementwise) -> float:
    """E f(ν) for standard normal ν. The trapezoid rule is exact to rounding for smooth f."""
    return float(function(_GRID) @ _GAUSSIAN)


@dataclass(frozen=True)
class BuiltinContrast:
    name: str
    alpha: float = 1.0

    @property
    def code(self) -> int:
        return _CODES[self.name]

    def primitive(self, u: np.ndarray) -> np.ndarray:
        """G(u) − G(0)"""
        match self.name:
            case "logcosh":
                size = np.abs(u)
                return size + np.log(0.5 + 0.5 * np.exp(-2 * self.alpha * np.minimum(size, 20))) / self.alpha
            case "exp":
                return -np.expm1(-u * u / 2)
            case "cube":
                return np.square(u * u) / 4
        return u * u * u / 3

    @property
    def slope_at_zero(self) -> float:
        return {"logcosh": self.alpha, "exp": 1.0}.get(self.name, 0.0)


@dataclass(frozen=True)
class CustomContrast:
    primitive: Elementwise
    g: Elementwise
    slope: Elementwise


Contrast = BuiltinContrast | CustomContrast


def _custom_contrast(fun: Any) -> CustomContrast:
    from scipy.interpolate import CubicSpline

    if callable(fun):
        # scikit-learn's form returns the mean of g′ over the last axis; with one value there, that is g′.
        def g(u: np.ndarray) -> np.ndarray:
            return fun(u.copy())[0]

        def slope(u: np.ndarray) -> np.ndarray:
            return np.reshape(fun(u.reshape(-1, 1).copy())[1], u.shape)

        if not isinstance(fun(np.zeros((2, 1))), tuple | list):
            raise ValueError("A callable fun must return the pair (g(u), g′(u)).")
    elif len(fun) == 3:
        return CustomContrast(*fun)
    else:
        g, slope = fun
    # The safeguard's line search needs G. Whitened values are below √n, well inside this grid.
    grid = np.sinh(np.linspace(-11, 11, 8001))
    values = g(grid[None])[0]
    if not np.isfinite(values).all():
        raise ValueError("The contrast g must be finite for all finite values.")
    integral = CubicSpline(grid[4000:], np.c_[values[4000:], -values[4000::-1]]).antiderivative()
    return CustomContrast(lambda u: np.where(u >= 0, *np.moveaxis(integral(np.abs(u)), -1, 0)), g, slope)


def resolve_contrast(fun: Any, alpha: float, *, allow_custom: bool = False) -> Contrast:
    if isinstance(fun, str) and fun in _CODES:
        if not (isinstance(alpha, numbers.Real) and 1 <= float(alpha) <= 2):
            raise ValueError(f"alpha={alpha!r} is out of range. Pass a number from 1 to 2.")
        return BuiltinContrast(fun, float(alpha))
    functions = isinstance(fun, tuple | list) and len(fun) in (2, 3) and all(map(callable, fun))
    if allow_custom and (callable(fun) or functions):
        return _custom_contrast(fun)
    own = ", or functions (g, g′) or (G, g, g′)" if allow_custom else " (omica.fastica also takes functions)"
    raise ValueError(f"fun={fun!r} is not a contrast. Pass one of {', '.join(map(repr, _CODES))}{own}.")

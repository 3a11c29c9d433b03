"""Gauss-Newton's method and alternating least squares. All of it runs in float64."""

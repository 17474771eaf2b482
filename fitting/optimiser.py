"""SOAP (Vyas et al. 2024): Adam, in the eigenbases of each matrix's gradients.

On matrices this small it costs next to nothing, and it needs no normalising layers in the network.
"""

import numpy as np

_MOMENTUM, _MEMORY, _DECAY, _REFRESH = 0.9, 0.99, 0.02, 20


class Soap:
    """The state for one matrix."""

    def __init__(self, shape):
        self.mean, self.square, self.steps = np.zeros(shape), np.zeros(shape), 0
        self.scatters = [np.zeros((n, n)) for n in shape]

    def step(self, matrix, gradient, rate):
        """Return the matrix after one step."""
        gradient = gradient.astype(np.float64)
        for scatter, rows in zip(self.scatters, (gradient, gradient.T), strict=True):
            scatter += (1 - _MEMORY) * (rows @ rows.T - scatter)
        if self.steps % _REFRESH == 0 or self.steps < _REFRESH:
            self.left, self.right = (np.linalg.eigh(scatter)[1] for scatter in self.scatters)
        self.steps += 1
        self.mean += (1 - _MOMENTUM) * (gradient - self.mean)
        self.square += (1 - _MEMORY) * ((self.left.T @ gradient @ self.right) ** 2 - self.square)
        spread = np.sqrt(self.square / (1 - _MEMORY**self.steps)) + 1e-9
        turned = (self.left.T @ self.mean @ self.right / spread).clip(-2, 2)
        return (matrix * (1 - rate * _DECAY) - rate * self.left @ turned @ self.right.T).astype(np.float32)

"""The product of a small matrix and long rows."""

from __future__ import annotations

import numpy as np

from ..image import Array
from .kernels import host_kernel

_TILE = 384  # columns, so that the rows of a product stay in the first-level cache
ZERO, ONE = np.float32(0), np.float32(1)


@host_kernel
def add_product(out: Array, matrix: Array, rows: Array) -> None:
    """Add ``matrix[:, :-1] @ rows + matrix[:, -1:]``. Its sides are multiples of four; spare rows are left.

    BLAS would start threads of its own, whatever `workers` says.
    """
    for start in range(0, out.shape[1], _TILE):
        stop = min(start + _TILE, out.shape[1])
        for o in range(0, out.shape[0], 4):
            p, q = out[o, start:stop], out[o + 1, start:stop]
            r, s = out[o + 2, start:stop], out[o + 3, start:stop]
            for k in range(0, matrix.shape[1] - 1, 4):
                a, b, c, d = rows[k, start:], rows[k + 1, start:], rows[k + 2, start:], rows[k + 3, start:]
                w, first = matrix[o : o + 4, k:], ZERO if k else ONE
                pa, pb, pc, pd, pe = w[0, 0], w[0, 1], w[0, 2], w[0, 3], first * w[0, -1]
                qa, qb, qc, qd, qe = w[1, 0], w[1, 1], w[1, 2], w[1, 3], first * w[1, -1]
                ra, rb, rc, rd, re = w[2, 0], w[2, 1], w[2, 2], w[2, 3], first * w[2, -1]
                sa, sb, sc, sd, se = w[3, 0], w[3, 1], w[3, 2], w[3, 3], first * w[3, -1]
                for i in range(stop - start):
                    ai, bi, ci, di = a[i], b[i], c[i], d[i]
                    p[i] += pe + pa * ai + pb * bi + pc * ci + pd * di
                    q[i] += qe + qa * ai + qb * bi + qc * ci + qd * di
                    r[i] += re + ra * ai + rb * bi + rc * ci + rd * di
                    s[i] += se + sa * ai + sb * bi + sc * ci + sd * di

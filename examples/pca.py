"""Principal components of points that lie in a few clusters, by the singular value decomposition.

It needs `pip install matplotlib`. Give it the name of a PNG file for the plot.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import clblas
from clblas import linalg, reductions

POINTS, FEATURES, CLUSTERS = 2000, 40, 3

generator = np.random.default_rng(0)
labels = generator.integers(CLUSTERS, size=POINTS)
centres = 1.5 * generator.standard_normal((CLUSTERS, FEATURES))
data = centres[labels] + generator.standard_normal((POINTS, FEATURES))

x = clblas.asarray(data, np.float32)
x -= reductions.mean(x, 0)
# The full U would have a column for every point.
u, s, _ = linalg.svd(x, full_matrices=False)
scores, variances = (u[:, :2] * s[:2]).get(), s.get() ** 2 / (POINTS - 1)
shares = variances / variances.sum()
print(f"two components of {FEATURES} explain {shares[:2].sum():.0%} of the variance")

figure = Figure(figsize=(10, 4), layout="constrained")
plane, scree = figure.subplots(1, 2)
plane.scatter(*scores.T, c=labels, s=6)
plane.set(title="the points, by cluster", xlabel="first component", ylabel="second component")
scree.bar(range(1, FEATURES + 1), shares)
scree.set(title="explained variance", xlabel="component", ylabel="share")

path = sys.argv[1] if len(sys.argv) > 1 else Path(tempfile.gettempdir(), "pca.png")
figure.savefig(path)
print(f"the plot is in {path}")

# numpy finds the same from the covariance matrix. The sign of a component is arbitrary.
values, vectors = np.linalg.eigh(np.cov(data.T))
exact = (data - data.mean(0)) @ vectors[:, :-3:-1]
assert np.allclose(variances, values[::-1], rtol=1e-4)
assert np.allclose(scores * np.sign((scores * exact).sum(0)), exact, atol=1e-3)

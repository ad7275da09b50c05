"""Poisson's equation on an L-shaped plate, assembled by scikit-fem and solved on the device.

It needs `pip install scikit-fem matplotlib`. Give it the name of a PNG file for the plot.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import skfem
from matplotlib.figure import Figure
from skfem.models.poisson import laplace, unit_load

from clblas import sparse

RTOL = 1e-8

mesh = skfem.MeshTri.init_lshaped().refined(6)
basis = skfem.Basis(mesh, skfem.ElementTriP1())
stiffness, load, temperature, interior = skfem.condense(
    laplace.assemble(basis), unit_load.assemble(basis), D=basis.get_dofs()
)

# Refinement scatters the numbers of neighbouring nodes. ILU(0) is better on a narrow band.
order = sparse.reverse_cuthill_mckee(stiffness)
a, b = sparse.asarray(stiffness).permuted(order), load[order]


def solve(preconditioner: object) -> tuple[np.ndarray, list[float]]:
    """The solution, and the relative residual after each iteration."""
    residuals = []

    def watch(x: object) -> None:
        residuals.append(np.linalg.norm(b - a @ x) / np.linalg.norm(b))

    x, info = sparse.cg(a, b, rtol=RTOL, M=preconditioner, callback=watch)
    assert info == 0
    return x.get(), residuals


figure = Figure(figsize=(10, 4), layout="constrained")
plate, history = figure.subplots(1, 2)
for name, preconditioner in {"Jacobi": sparse.jacobi(a), "ILU(0)": sparse.ilu0(a)}.items():
    temperature[interior[order]], residuals = solve(preconditioner)
    print(f"{name}: {len(residuals)} iterations for {len(b):,} unknowns")
    history.semilogy(range(1, len(residuals) + 1), residuals, label=name)
history.set(title="conjugate gradients", xlabel="iteration", ylabel="relative residual")
history.legend()
figure.colorbar(plate.tripcolor(*mesh.p, mesh.t.T, temperature, shading="gouraud"))
plate.set(title="temperature under uniform heating", aspect="equal")

path = sys.argv[1] if len(sys.argv) > 1 else Path(tempfile.gettempdir(), "finite_elements.png")
figure.savefig(path)
print(f"the plot is in {path}")
assert np.allclose(temperature[interior], skfem.solve(stiffness, load), rtol=0, atol=RTOL)

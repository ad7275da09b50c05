"""Tunes one shape of sgemm, and uses the winner in this process. Nothing is written to disk."""

import numpy as np

import clblas
import clblas.tuning

m, n, k = 24, 1000, 300
results = clblas.tuning.tune(routines=["sgemm"], sizes=[(m, n, k)], budget=20)
for outcome in results.outcomes:
    print(f"{outcome.problem}: {outcome.before:.2e} s before, {outcome.after:.2e} s after")

# results.save() would keep the winners for every later process.
results.apply()
with clblas.trace() as launches:
    c = clblas.sgemm(1.0, np.ones((m, k)), np.ones((k, n)))
print(launches[0].family, launches[0].parameters, f"({launches[0].origin})")
assert (c == k).all()

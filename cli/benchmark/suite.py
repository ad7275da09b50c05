"""The fixed set of cases that `clblas bench --suite` times."""

from __future__ import annotations

from clblas.runtime.devices import Device
from clblas.workloads.case import Case
from clblas.workloads.recipes import parse_routine

# Routine, its size on a GPU, its size on a CPU, and flags.
_CASES = """
saxpy    100000000         30000000
ddot     50000000          15000000
snrm2    100000000         30000000
isamax   100000000         30000000
zscal    25000000          8000000
sgemv    16000x16000       8000x8000          n
sgemv    16000x16000       8000x8000          t
zgemv    8000x8000         4000x4000          c
sger     16000x16000       8000x8000
dsymv    12000             6000               lower
somatcopy 16000x16000      8000x8000          t
strmv    16000             8000               upper
strsv    8000              8000               lower
dtrsv    5000              5000               upper t
sgbmv    1000000x24        200000x24          n
dsbmv    2000000x6         1000000x6          lower
stbsv    20000x48          100000x48          lower
sspmv    12000             8000               upper
dspr     10000             6000               lower
stpsv    6000              6000               upper
sgemm    5120x5120x5120    2100x2100x2100     nn
dgemm    5120x5120x5120    1900x1900x1900     nt
cgemm    3072x3072x3072    1100x1100x1100     tn
zgemm    3072x3072x3072    900x900x900        nc
hgemm    6144x6144x6144    1500x1500x1500     tn
sgemm    640x640x640       640x640x640        nn
dgemm    1280x1280x1280    768x768x768        tn
sgemm    1537x1539x1535    1537x1539x1535     nt
sgemm    6000x24x6000      3000x24x3000       nn
sgemm    8x6000x6000       8x3000x3000        nn
dgemm    6000x6000x48      3000x3000x48       nt
sgemm    48x48x400000      48x48x400000       tn
sgemm_strided_batched 12x12x12x100000  12x12x12x20000
sgemm_strided_batched 40x40x40x20000   40x40x40x4000
dgemm_strided_batched 96x96x96x3000    96x96x96x1000
ssymm    5120x5120         1900x1900          lower
zhemm    3072x3072         900x900            upper right
dsyrk    5120x5120         1900x1900          lower
cherk    3072x3072         1100x1100          upper c
ssyr2k   5120x3072         1900x1500          upper
zher2k   3072x2048         900x700            lower
strmm    5120x5120         1900x1900          upper
strsm    5120x5120         1900x1900          lower
dtrsm    5120x5120         1900x1900          upper right t
srelu    100000000         30000000
sispositive 100000000      30000000
ssum_along 16000x16000     8000x8000          n
smax_along 16000x16000     8000x8000          t
hlinear  8192x4096x1024    1000x1000x1000
sconv2d  32x128x28x128x3   8x128x28x128x3
hattention 32x4096x4096x128 4x1000x1000x64    causal
"""


def suite_for(device: Device) -> list[Case]:
    cases = []
    for line in _CASES.strip().splitlines():
        name, on_gpu, on_cpu, *flags = line.split()
        routine, element = parse_routine(name)
        assert element is not None
        if device.has_float64 or not element.is_double:
            size = tuple(map(int, (on_cpu if device.is_cpu else on_gpu).split("x")))
            cases.append(Case(routine, element, size, " ".join(flags)))
    return cases

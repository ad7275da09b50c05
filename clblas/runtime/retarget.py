"""Makes NVIDIA's OpenCL run the instructions that only the target sm_90a has.

Its compiler aims at sm_90 and rejects them, but its output is PTX text, and it builds such text
as it is given. So kernels hide those instructions in comments, and this uncovers them. The driver
promises none of this: `dispatch/self_check.py` tries it before any routine relies on it.
"""

from __future__ import annotations

import re

_OPENING, _CLOSING = b"/*sm90a ", b" sm90a*/"


def needs_retargeting(code: str) -> bool:
    return _OPENING.decode() in code


def retargeted(ptx: bytes) -> bytes:
    ptx = re.sub(rb"\.target sm_90\b", b".target sm_90a", ptx)
    # Without a promise of one group to a multiprocessor, requests for registers are ignored.
    ptx = re.sub(rb"(\.reqntid [^\n]*)", rb"\1\n.minnctapersm 1", ptx)
    return ptx.replace(_OPENING, b"").replace(_CLOSING, b"")

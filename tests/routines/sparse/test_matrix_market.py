import bz2
import gzip
import tracemalloc

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import clblas
from clblas import sparse

BANNER = "%%MatrixMarket matrix coordinate real general\n"
FILE = BANNER + "2 3 3\n1 1 150\n2 3 -0.25\n2 1 2\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.mtx"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sparse.read_matrix_market(tmp_path / name)

    return read


def of_kind(kind, *lines):
    return "\n".join([f"%%MatrixMarket matrix {kind}", *lines])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (of_kind("coordinate pattern general", "1 2 1", "1 2"), [[0, 1]]),
        (of_kind("coordinate pattern symmetric", "2 2 2", "1 1", "2 1"), [[1, 1], [1, 0]]),
        (of_kind("coordinate double symmetric", "2 2 2", "1 2 3", "2 2 4"), [[0, 3], [3, 4]]),
        (of_kind("coordinate integer skew-symmetric", "2 2 1", "2 1 3"), [[0, -3], [3, 0]]),
        (of_kind("coordinate unsigned-integer general", "1 1 1", f"1 1 {2**63}"), [[2**63]]),
        (of_kind("coordinate complex hermitian", "2 2 1", "2 1 0 3"), [[0, -3j], [3j, 0]]),
        (of_kind("coordinate complex symmetric", "2 2 1", "2 1 0 3"), [[0, 3j], [3j, 0]]),
        (of_kind("coordinate real general", "1 1 2", "1 1 3", "1 1 4"), [[7]]),
        (of_kind("coordinate real symmetric", "1 1 0"), [[0]]),
        (of_kind("array integer general", "2 3", *"123456"), [[1, 3, 5], [2, 4, 6]]),
        (of_kind("array real symmetric", "3 3", *"123456"), [[1, 2, 3], [2, 4, 5], [3, 5, 6]]),
        (of_kind("array real skew-symmetric", "3 3", *"123"), [[0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        (of_kind("array complex hermitian", "2 2", "1 0", "0 2", "3 0"), [[1, -2j], [2j, 3]]),
        (of_kind("array complex general", "1 1", "1 inf"), [[complex(1, np.inf)]]),
        (of_kind("array complex general", "2 0"), [[], []]),
    ],
)
def test_every_kind(content, expected, read):
    matrix = read(content)
    assert type(matrix) is (np.ndarray if "array" in content else sp.coo_array)
    assert matrix.dtype == ("D" if "complex" in content else "d")
    assert (matrix if "array" in content else matrix.toarray()).tolist() == expected


@pytest.mark.parametrize(
    "content",
    [
        FILE.upper(),
        FILE.lower(),
        "\ufeff" + FILE,
        FILE.rstrip() + " ",
        FILE.replace("\n", " \r\n"),
        FILE.replace("\n", "\r"),
        FILE.replace(" ", "\t "),
        "\n" + FILE.replace("\n", "\n \n  "),
        "% first\n" + FILE.replace("\n", " % beside\n% between\n"),
        (FILE + "% Müller").encode("latin-1"),
        *(FILE.replace("150", each) for each in ("1.5D+02", "1.5d2", "+.15Q3", "0.15+003")),
    ],
)
def test_other_spellings(content, read):
    assert read(content).toarray().tolist() == [[150, 0, 0], [2, 0, -0.25]]


@pytest.mark.parametrize(("name", "module"), [("a.mtx.gz", gzip), ("a.mtx.bz2", bz2)])
def test_a_compressed_file(name, module, read):
    packed = module.compress(FILE.encode("utf-8-sig"))
    assert read(packed, name).data.tolist() == [150, -0.25, 2]
    for damaged in packed[:-9], packed[:12] + bytes(20) + packed[32:], FILE:
        with pytest.raises(clblas.Error, match=f"read_matrix_market: .*{name}"):
            read(damaged, name)


def test_what_scipy_wrote_reaches_the_device_with_every_bit(tmp_path, rng):
    matrix = sp.random_array((300, 200), density=0.1, rng=rng)
    scipy.io.mmwrite(path := tmp_path / "a.mtx", matrix)
    a = sparse.asarray(sparse.read_matrix_market(str(path)))
    assert np.array_equal(a.get().toarray(), matrix.toarray())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *(
            (FILE.replace("150", each), "line 3 is '1 1.*value")
            for each in ("2,5", "1.5x", "1_0", "0x10", "1e", "1-100", "1 5", "", "1 # one")
        ),
        (FILE.replace("2 3 -", "2.5 3 -"), "line 4 .* row \\(an integer"),
        (FILE.replace("real", "integer"), "line 4 .* value \\(an integer"),
        (FILE.replace("real", "complex"), "line 3 .* imaginary part"),
        (FILE.replace("real", "pattern"), "line 3 is"),
        (FILE.replace("2 1 2", "%\n\n0 1 2"), "line 7 has an entry in row 0 .* from 1 to 2"),
        (FILE.replace("2 1 2", "2 4294967297 2"), "line 5 .* columns from 1 to 3"),
        (FILE + "1 2 3", "line 6 is '1 2 3', but line 2 calls for 3 entries"),
        (FILE.replace("2 1 2", ""), "line 2 calls for 3 entries, but the file ends after 2"),
        (FILE.replace("2 3 3", "2 3"), "line 2 .* entries"),
        (FILE.replace("2 3 3", "2 -3 3"), "line 2 .* from 0 to"),
        (FILE.replace("2 3 3", "2 3 99999999999"), "line 2 .* to 2,146,435,072"),
        (FILE.replace("general", "symmetric"), "line 2 .* must be square"),
        (FILE.replace("real", "rational"), "line 1 .* 'rational' it needs real or"),
        (FILE.replace(" general", ""), "line 1 .* banner"),
        (FILE.replace(BANNER, "%\n"), "line 2 .* banner"),
        (FILE.encode("utf-16"), "line 1 .* banner"),
        ("", "has no data"),
        (BANNER, "ends before its size line"),
        (BANNER + "%" * 70_000, "line 2 is longer than 65,536"),
        (of_kind("array pattern general", "1 1"), "line 1 .* pattern"),
        (of_kind("coordinate real symmetric", "2 2 2", "2 1 3", "1 2 3"), "line 4 .* one triangle"),
        (of_kind("coordinate real skew-symmetric", "2 2 1", "1 1 3"), "line 3 .* has zeros there"),
        (of_kind("array complex hermitian", "1 1", "1 3"), "line 3 .* is real there"),
        (of_kind("array real general", "5000 1", *"1" * 4100, "x"), "line 4103 is 'x'"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_anything_else_is_an_error(content, message, read):
    with pytest.raises(clblas.Error, match=f"read_matrix_market: .*a.mtx: .*{message}"):
        read(content)


def test_a_path_that_is_no_file(tmp_path):
    for path in tmp_path, tmp_path / "absent.mtx", 0:
        with pytest.raises(clblas.Error, match="read_matrix_market"):
            sparse.read_matrix_market(path)


def test_a_size_line_allocates_nothing(read):
    side = 2 * 10**9
    tracemalloc.start()
    try:
        assert read(BANNER + f"{side} {side} 1\n1 1 1").shape == (side, side)
        for content in BANNER + f"9 9 {side}", of_kind("array real symmetric", "60000 60000"):
            with pytest.raises(clblas.Error, match="ends after 0"):
                read(content)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()

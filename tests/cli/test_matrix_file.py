import gzip

import pytest

from clblas.cli.benchmark.matrix_file import products_of
from tests.cli.test_commands import run

FILE = "%%MatrixMarket matrix coordinate real general\n% A comment\n2 3 3\n1 1 4\n2 3 -1e0\n2 1 2\n"


def test_bench_times_a_file_beside_scipy(tmp_path):
    (path := tmp_path / "my matrix.mtx").write_text(FILE)
    table = run(
        "bench", "--matrix", path, *["--precision", "s", "--rounds", "1", "--peer", "scipy"]
    )
    assert "scsrmv 2x2 my matrix.mtx" in table
    assert "scsrmm 2x2x32 my matrix.mtx" in table
    assert "vs SciPy: geometric mean" in table


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.mtx", FILE.replace("\n", " \r\n").encode()),
        ("packed.mtx.gz", gzip.compress(FILE.encode(), mtime=0)),
        ("dense.mtx", b"%%MatrixMarket matrix array integer general\n2 3\n4\n2\n0\n0\n0\n-1\n"),
    ],
    ids=["windows", "packed", "dense"],
)
def test_other_forms_of_a_file(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    given = next(products_of(tmp_path / name, "d"))[1].arguments
    assert (4 * given["values"]).tolist() == [4, 2, -1]
    assert (given["columns"].tolist(), given["row_starts"].tolist()) == ([0, 0, 2], [0, 1, 3])


@pytest.mark.parametrize(
    ("content", "precision", "cause"),
    [
        ("", "s", "must begin with a banner"),
        (FILE.replace("2 1 2", "3 1 2"), "s", "line 6 has an entry in row 3"),
        (FILE.replace("2 1 2\n", ""), "s", "ends after 2"),
        (FILE.replace("1 1 4", "1 1 2,5"), "s", "line 4 is '1 1 2,5'"),
        (FILE.replace("2 3 3", "2000000000 3 3"), "s", "takes too much memory"),
        (FILE.replace("1 1 4", "1 1 nan"), "s", "only finite ones"),
        (FILE, "h", "cannot be timed in float16"),
    ],
    ids=["empty", "index", "cut", "comma", "side", "nan", "half"],
)
def test_a_file_that_cannot_be_timed(content, precision, cause, tmp_path):
    (path := tmp_path / "a.mtx").write_text(content)
    options = "--precision", precision, "--peer", "none"
    assert cause in run("bench", "--matrix", path, *options, status=1)

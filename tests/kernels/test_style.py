from clblas.runtime.templates import KERNEL_FOLDER


def test_no_line_is_longer_than_100_columns():
    lengths = {
        f"{path.relative_to(KERNEL_FOLDER)}:{number}": len(line)
        for path in KERNEL_FOLDER.rglob("*.cl")
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1)
    }
    assert lengths
    assert [place for place, length in lengths.items() if length > 100] == []

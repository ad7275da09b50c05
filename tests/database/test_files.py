import codecs
import dataclasses
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from clblas.database import files
from clblas.database.entries import DatabaseError, Entry
from clblas.database.files import MAX_FILE_BYTES, read_file, store_entries
from clblas.database.identity import Identity, identify
from clblas.database.lookup import SHIPPED_FOLDER, Catalogue, user_file
from clblas.families.registry import entry_fault

IDENTITY = Identity("chip", "generation", "maker", "kind")
ENTRY = Entry("vector_map", "float32", "1024", {"unroll": 2}, 1e-3, "saxpy 1000", "a driver")
FIXTURE = Path(__file__).with_name("format-1.json")


def capable_of(device, identity):
    if identity.default.startswith("cpu"):
        return dataclasses.replace(
            device, is_cpu=True, max_group_size=4096, local_bytes=2**19, compute_capability=0
        )
    return dataclasses.replace(
        device,
        is_cpu=False,
        vector_bytes=16,
        max_group_size=1024,
        local_bytes=49152,
        compute_capability=90,
    )


def test_a_format_1_file_opens_whole(device):
    contents = read_file(FIXTURE)
    entries, faults = contents.entries()
    assert (len(entries), faults) == (len(json.loads(FIXTURE.read_text())["entries"]), [])
    assert len(entries) > 10
    assert [entry_fault(entry, capable_of(device, contents.identity)) for entry in entries] == [
        None
    ] * len(entries)


@pytest.mark.parametrize(
    "path", sorted((SHIPPED_FOLDER / "devices").glob("*.json")), ids=lambda path: path.stem
)
def test_shipped_files_are_usable_and_were_measured(path, device):
    contents = read_file(path)
    entries, faults = contents.entries()
    assert (faults, contents.identity.device, contents.text()) == ([], path.stem, path.read_text())
    for entry in entries:
        assert entry_fault(entry, capable_of(device, contents.identity)) is None
        assert None not in (entry.seconds, entry.problem, entry.driver)


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_a_file_from_a_windows_editor_reads_the_same(tmp_path, mark, encoding):
    (tmp_path / "saved.json").write_bytes(
        mark + FIXTURE.read_text().replace("\n", "\r\n").encode(encoding)
    )
    assert read_file(tmp_path / "saved.json") == read_file(FIXTURE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"format": 1, "entr', "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "not a clblas database"),
        (b'{"format": "1", "entries": []}', "is '1', but must be a whole number"),
        (b'{"format": 2, "entries": []}', "format 2.*upgrade"),
        (b'{"format": 1, "entries": 7}', "must be a list"),
        (b" " * (MAX_FILE_BYTES + 1), "larger than the limit of 4 MiB"),
    ],
    ids=range(9),
)
def test_an_unusable_file_gives_one_warning_and_is_left_alone(tmp_path, caplog, content, cause):
    path = user_file(IDENTITY, tmp_path)
    path.write_bytes(content)
    assert list(Catalogue(IDENTITY, tmp_path)) == []
    (message,) = caplog.messages
    assert str(path) in message
    with pytest.raises(DatabaseError, match=cause):
        store_entries(path, IDENTITY, [ENTRY])
    assert path.read_bytes() == content


def test_storing_keeps_what_it_does_not_understand(tmp_path):
    path, odd = tmp_path / "file.json", [{"family": "from the future"}, 7]
    path.write_text(json.dumps({"format": 1, "note": "mine", "entries": [*odd, ENTRY.to_json()]}))
    better = dataclasses.replace(ENTRY, parameters={"unroll": 4})
    store_entries(path, IDENTITY, [better])
    contents = read_file(path)
    assert contents.entries()[0] == [better]
    assert contents.header["note"] == "mine"
    assert all(record in contents.records for record in odd)


def test_writers_at_the_same_time_lose_nothing(tmp_path):
    script = """
import sys, pathlib
from clblas.database.files import *
for size in range(1, 26):
    entry = Entry(sys.argv[2], "float32", str(size), {})
    store_entries(pathlib.Path(sys.argv[1]), Identity(*"abcd"), [entry])
"""
    path = tmp_path / "file.json"
    writers = [subprocess.Popen([sys.executable, "-c", script, path, name]) for name in "xyz"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(read_file(path).records) == 75


@pytest.mark.parametrize(
    ("names", "bits", "expected"),
    [
        (
            [
                "pthread-AMD EPYC 7B13 64-Core Processor",
                "pthread-znver3-AMD EPYC 7B13",
                "AMD EPYC 7B13   ",
            ],
            256,
            "amd-epyc-7b13-256bit",
        ),
        (
            [
                "cpu-skylake-avx512-Intel(R) Xeon(R) Gold 6148 CPU @ 2.40GHz",
                "Intel(R) Xeon(R) Gold 6148",
            ],
            512,
            "intel-xeon-gold-6148-512bit",
        ),
        (["NVIDIA GeForce RTX 3080", "GeForce RTX 3080"], None, "nvidia-geforce-rtx-3080"),
        (["../../etc"], None, "nvidia-etc"),
    ],
)
def test_one_device_has_one_name(names, bits, expected):
    vendor = "NVIDIA Corporation" if bits is None else "Intel(R) Corporation"
    assert {identify(name, vendor, bits).device for name in names} == {expected}


def write_records(path, *records):
    path.write_text(json.dumps({"format": 1, "entries": records}))


def test_names_are_read_in_any_case_and_replaced_as_one(tmp_path, caplog):
    path = user_file(IDENTITY, tmp_path)
    typed = {
        "Family": "GEMM ",
        "dtype": "Float32",
        "Shape_Class": "64X64 x 8",
        "parameters": {"Family": "GEMM_packed"},
    }
    identity = {
        "Device": "Chip",
        "architecture": "GENERATION",
        "vendor": " maker",
        "default": "Kind",
    }
    path.write_text(json.dumps({"Format": 1, "Identity": identity, "Entries": [typed]}))
    plain = Entry("gemm", "float32", "64x64x8", {"family": "gemm_packed"})
    (found,) = Catalogue(IDENTITY, tmp_path).ranked("gemm", "float32", "64x64x8", [1, 1, 1])
    assert (found.entry, read_file(path).identity, caplog.messages) == (plain, IDENTITY, [])

    better = dataclasses.replace(plain, parameters={"family": "gemm_tiled"})
    store_entries(path, IDENTITY, [better, plain])
    assert read_file(path).entries() == ([better], [])


@pytest.mark.parametrize(
    "seconds", [10**400, 1e308, -1, 0, float("inf"), float("nan"), "soon"], ids=range(7)
)
def test_an_impossible_time_costs_only_itself(tmp_path, seconds):
    write_records(tmp_path / "file.json", ENTRY.to_json() | {"seconds": seconds})
    assert read_file(tmp_path / "file.json").entries() == (
        [dataclasses.replace(ENTRY, seconds=None)],
        [],
    )


@pytest.mark.skipif(os.name != "posix", reason="it sets POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o666], ids=oct)
def test_a_write_keeps_the_mode_and_a_link(tmp_path, mode):
    path, link = tmp_path / "file.json", tmp_path / "link.json"
    write_records(path)
    path.chmod(mode)
    link.symlink_to(path)
    store_entries(link, IDENTITY, [ENTRY])
    assert (stat.S_IMODE(path.stat().st_mode), link.is_symlink()) == (mode, True)
    assert read_file(path).entries()[0] == [ENTRY]


def test_a_write_outlasts_a_reader_on_windows(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def replace_unless_open(draft, path):
        if refusals:
            raise refusals.pop()
        return replace(draft, path)

    monkeypatch.setattr(files, "_REPLACE_PAUSES", (0, 0))
    monkeypatch.setattr(Path, "replace", replace_unless_open)
    store_entries(tmp_path / "file.json", IDENTITY, [ENTRY])
    assert read_file(tmp_path / "file.json").entries()[0] == [ENTRY]


def test_whole_numbers_may_have_a_point(tmp_path):
    record = ENTRY.to_json() | {"parameters": {"unroll": 2.0}}
    (tmp_path / "file.json").write_text(json.dumps({"format": 1.0, "entries": [record]}))
    assert read_file(tmp_path / "file.json").entries() == ([ENTRY], [])

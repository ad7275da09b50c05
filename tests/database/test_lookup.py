import dataclasses
import itertools
import math

import pytest

from clblas.database import lookup, nearest
from clblas.database.crossovers import is_crossover
from clblas.database.derive import MAX_VOTERS
from clblas.database.entries import Entry, size_of_class
from clblas.database.files import read_file, store_entries
from clblas.database.identity import Identity, identify
from clblas.database.lookup import SHIPPED_FOLDER, Catalogue, files_for, user_file

IDENTITY = Identity("chip", "generation", "maker", "kind")
WEIGHTS = 1, 1, 0.5, 0.25


def entry(shape_class="1024", unroll=2):
    return Entry("vector_map", "float32", shape_class, {"unroll": unroll}, 1e-3, "saxpy", "driver")


@pytest.fixture
def ship(tmp_path, monkeypatch):
    """Adds a device to an empty set of shipped files."""
    monkeypatch.setattr(lookup, "SHIPPED_FOLDER", tmp_path)
    return lambda names, *entries: store_entries(
        tmp_path / "devices" / f"{names[0]}.json", Identity(*names), entries
    )


def test_look_up_order_and_nearest_class(tmp_path, ship):
    store_entries(user_file(IDENTITY, tmp_path), IDENTITY, [entry()])
    ship(IDENTITY, entry())
    ship(("twin", "generation", "maker", "kind"), entry())
    ship(("cousin", "older", "maker", "kind"), entry())
    ship(("rival", None, "other", "kind"), entry(), entry("1048576"))
    ship(("stranger", None, "third", "other-kind"), entry("1048576", unroll=8))

    def ranked(length):
        return list(Catalogue(IDENTITY, tmp_path).ranked("vector_map", "float32", length, [1]))

    origins = ["user", "device", "architecture", "vendor", "default"]
    assert [origin for origin, _ in files_for(IDENTITY, tmp_path)] == origins
    for length in "1024", "4":
        assert [found.origin for found in ranked(length)] == [*origins, "default"]
    borrowed = Entry("vector_map", "float32", "1048576", {"unroll": 2})
    assert ranked("1048576")[0] == (borrowed, "default", tmp_path / "devices" / "rival.json")


def test_a_level_takes_the_commonest_parameters(tmp_path, ship):
    for name, unroll in zip("abc", (1, 4, 4), strict=True):
        ship((name, *IDENTITY[1:]), entry(unroll=unroll))
    assert [found.entry.parameters for found in Catalogue(IDENTITY, tmp_path)] == [{"unroll": 4}]


def test_a_default_for_gpus_takes_two_vendors_that_agree(tmp_path, ship):
    unknown = identify("Mali-G78", "ARM", None)
    for number in range(MAX_VOTERS + 1):
        ship((f"card{number}", None, "first", "gpu"), entry("2"), entry("4"), entry("8"))
    assert list(Catalogue(unknown, tmp_path)) == []
    ship(("rival", None, "second", "gpu"), entry("2"), entry("4", unroll=8))
    assert [(f.entry.shape_class, f.origin) for f in Catalogue(unknown, tmp_path)] == [
        ("2", "default")
    ]


@pytest.mark.parametrize(
    ("identity", "origin", "lender"),
    [
        (identify("NVIDIA H100 80GB HBM3", "NVIDIA", None, 90), "device", "nvidia-h100-80gb-hbm3"),
        (identify("NVIDIA H200", "NVIDIA", None, 90), "architecture", "nvidia-h100-80gb-hbm3"),
        (identify("GeForce RTX 4090", "NVIDIA", None, 89), "vendor", "nvidia-h100-80gb-hbm3"),
        (identify("AMD Ryzen 7 5800X", "AMD", 256), "vendor", "amd-epyc-256bit"),
        (identify("Intel Core i7-8700", "Intel", 256), "default", "amd-epyc-256bit"),
        (identify("AMD EPYC 9654", "AMD", 512), "default", "intel-xeon-512bit"),
    ],
)
def test_what_real_devices_borrow(tmp_path, identity, origin, lender):
    entries, _ = read_file(SHIPPED_FOLDER / "devices" / f"{lender}.json").entries()
    lent = [each for each in entries if origin == "device" or not is_crossover(each)]
    assert [(f.entry.key, f.entry.parameters, f.origin) for f in Catalogue(identity, tmp_path)] == [
        (each.key, each.parameters, origin) for each in lent
    ]


@pytest.mark.parametrize(("name", "vendor"), [("gfx1100", "AMD"), ("Apple M2", "Apple")])
def test_another_vendors_gpu_borrows_nothing(tmp_path, name, vendor):
    identity = identify(name, vendor, None)
    assert (list(Catalogue(identity, tmp_path)), list(files_for(identity, tmp_path))) == ([], [])


def test_loading_reads_few_files_however_many_ship(tmp_path, ship, monkeypatch):
    for number in range(4 * MAX_VOTERS):
        ship((f"twin{number}", *IDENTITY[1:]), entry())
        ship((f"stranger{number}", None, "other", "other-kind"), entry())
    read = []
    monkeypatch.setattr(lookup, "read_file", lambda path: read.append(path) or read_file(path))
    assert len(list(Catalogue(IDENTITY, tmp_path))) == 1
    assert len(read) == MAX_VOTERS


def shape_classes(count):
    sides = [2**exponent for exponent in range(4, 19)]
    return [f"{m}x{n}x{k}x1" for m, n, k in itertools.product(sides, repeat=3)][:count]


def test_the_ranking_is_that_of_a_full_sort(tmp_path, rng):
    sizes = [2 ** rng.integers(0, 6, rng.integers(1, 6)) for _ in range(300)]
    entries = [entry("x".join(map(str, size)), unroll) for unroll, size in enumerate(sizes)]
    catalogue = Catalogue(IDENTITY, tmp_path)
    catalogue.prefer(entries[::-1])

    for target in "1x1x1x1", "8x4x16x2", "4096x2":

        def distance(each, target=target):
            sizes = [(*size_of_class(name), 1, 1, 1) for name in (each.shape_class, target)]
            return sum(w * abs(math.log2(a / b)) for w, a, b in zip(WEIGHTS, *sizes, strict=False))

        ranked = catalogue.ranked("vector_map", "float32", target, WEIGHTS)
        assert [found.entry for found in ranked] == sorted(entries, key=distance)
    catalogue.prefer([latest := entry("4096x2")])
    assert next(catalogue.ranked("vector_map", "float32", "4096x2", WEIGHTS)).entry is latest


@pytest.mark.parametrize("target", ["2x2x2x1", "512x64x4096x1", "1048576x1x1024x64"])
def test_a_search_visits_few_of_many_shapes(tmp_path, monkeypatch, target):
    catalogue = Catalogue(IDENTITY, tmp_path)
    for shape_class in shape_classes(3000):
        choice = dataclasses.replace(entry(shape_class), family="gemm", parameters={"family": "a"})
        catalogue.prefer([entry(shape_class), choice])
    visits, measure = [], nearest.Tree._distance
    monkeypatch.setattr(nearest.Tree, "_distance", lambda *a: visits.append(1) or measure(*a))
    next(catalogue.ranked("vector_map", "float32", target, WEIGHTS))
    assert len(list(catalogue.ranked("gemm", "float32", target, WEIGHTS))) == 1
    assert len(visits) < 2 * 4 * math.log2(3000)

"""Convolution: direct, or as an implicit GEMM, whose load seam finds each window's pixels."""

from __future__ import annotations

from collections.abc import Iterator

from clblas.core.elements import FLOAT16, FLOAT32, REALS, Element
from clblas.core.errors import ArgumentValueError
from clblas.core.functions import CONVERT
from clblas.core.scalars import Scalar
from clblas.core.symbols import gcd, most
from clblas.core.views import WINDOW_ROWS, View, merge_axes
from clblas.dispatch.family import ceil_div
from clblas.dispatch.operation import Operation, Sample, overrides_of
from clblas.families.arrays.apply_function import apply_function
from clblas.families.arrays.copy_matrix import copy_matrix
from clblas.families.gemm.matrix import MatrixGemm
from clblas.families.gemm.mma import MmaGemm
from clblas.families.gemm.multiply import MAX_LENGTH, check_lengths, multiply
from clblas.families.gemm.packed import PackedGemm
from clblas.families.gemm.product import Epilogue, Product
from clblas.families.gemm.tiled import TiledGemm
from clblas.families.nn.sliding import SLIDING
from clblas.families.nn.sliding_problem import Sliding, Terms, terms_of
from clblas.runtime.devices import Device
from clblas.runtime.plan import Plan

# A tile of about so many filters gathers the windows for itself.
_TILE_FILTERS = 64
# Gathering so many entries one by one loses as much time as the launches of two copies take.
_MANY_ENTRIES = 2**22


def _samples(device: Device, element: Element) -> Iterator[Sample]:
    # A CPU convolves directly, unless a window is too large for that.
    if element in REALS and device.profile.has_warps:
        weight = (
            0.8 if element is FLOAT32 or (element is FLOAT16 and device.profile.is_large) else 0.2
        )
        for channels, side in (64, 56), (128, 28), (256, 14), (512, 7):
            yield Sample(
                "conv2d",
                (32 if device.profile.is_large else 4, channels, side, channels, 3),
                weight,
            )


# These are GEMM's kernels, with database entries of their own because their loads cost more here.
CONVOLUTION: Operation[Product] = Operation(
    "conv",
    (
        MmaGemm().renamed("conv_mma"),
        MatrixGemm(TiledGemm()).renamed("conv_matrix"),
        PackedGemm().renamed("conv_packed"),
        TiledGemm(gathers=True).renamed("conv_tiled"),
    ),
    (1, 1, 0.5, 0.5),
    (256, 8192, 2048, 1),
    _samples,
)


def convolve(plan: Plan, problem: Sliding) -> None:
    """Add the launches of a convolution, or of a pooling."""
    filters = problem.filters
    if problem.target.size == 0:
        return
    depth = problem.group_channels * problem.windows.taps if filters else 1
    if most(*(lengths := (problem.pixels, problem.target.shape[1], depth))) > MAX_LENGTH:
        raise ArgumentValueError(
            f"the result's pixels, its channels and a filter's terms are {lengths}; "
            f"none may exceed {MAX_LENGTH:,}"
        )
    if not filters:
        SLIDING(plan, problem)
        return
    terms = terms_of(filters)
    if terms and (plain := _as_matrices(problem, plan.device)):
        _multiply(plan, problem, filters, terms, *plain)
    elif _is_direct(problem, plan.device):
        SLIDING(plan, problem._replace(filters=filters if terms else _channels_last(plan, filters)))
    else:
        _multiply_implicitly(plan, _reordered(plan, problem, filters))


def _is_direct(problem: Sliding, device: Device) -> bool:
    """Whether a convolution goes without GEMM. An override of either operation decides it."""
    for override in overrides_of(problem.element, CONVOLUTION, SLIDING):
        if override.operation == CONVOLUTION.name:
            return False
        if override.family.accepts(problem, device):
            return True
    if device.profile.has_warps:
        # A group has GEMM's tiles to itself. Tensor cores gain even on half a tile of filters.
        enough = 16 if problem.element.is_narrow and device.profile.tensor_cores else 32
        if problem.groups == 1 or problem.group_filters >= enough:
            return False
    return any(
        family.suits_hardware(device, problem.element) and family.accepts(problem, device)
        for family in SLIDING.families
    )


def _reordered(plan: Plan, problem: Sliding, filters: View) -> Sliding:
    """With channels-last copies of the operands, where loading vectors of channels repays them."""
    images, terms, size = problem.images, terms_of(filters), problem.element.size
    gathered = problem.groups * problem.pixels * problem.group_channels * problem.windows.taps
    gathered *= ceil_div(problem.group_filters, _TILE_FILTERS)
    gains = problem.group_channels * size % 16 == 0 and gathered >= _MANY_ENTRIES and images.size
    if terms is None or (gains and terms.channel_step > 1):
        filters = _channels_last(plan, filters)
    if gains and images.strides[1] != 1:
        images = _channels_last(plan, images)
    return problem._replace(images=images, filters=filters)


def _multiply(plan: Plan, problem: Sliding, filters: View, terms: Terms, x: View, c: View) -> None:
    """The filters, where they lie, times a batch of matrices whose rows are in their order."""
    weights = filters._replace(
        shape=(c.batch, c.rows, x.rows), strides=(0, filters.strides[0], terms.stride)
    )
    one, zero = Scalar(1, problem.element), Scalar(0, problem.element)
    multiply(plan, Product(one, weights, x, zero, c, epilogue=_epilogue(problem)))


def _epilogue(problem: Sliding) -> Epilogue:
    step = problem.group_filters if problem.groups > 1 else 0
    return Epilogue(problem.bias, along_rows=False, activation=problem.activation, batch_step=step)


def _multiply_implicitly(plan: Plan, problem: Sliding) -> None:
    images, windows, target = problem.images, problem.windows, problem.target
    filters = problem.filters
    assert filters
    terms = terms_of(filters)
    assert terms
    count, channels = filters.shape[:2]
    groups, each, pixels = problem.groups, problem.group_filters, problem.pixels
    element, is_channels_last = problem.element, problem.is_channels_last
    weights = filters._replace(
        shape=(groups, each, channels * windows.taps),
        strides=(each * filters.strides[0], filters.strides[0], terms.stride),
    )
    by_channel = bool(terms.channel_step > 1)
    image_strides = tuple(
        s if n > 1 else 0 for n, s in zip(images.shape, images.strides, strict=True)
    )
    alignment = 1 if by_channel else _alignment(image_strides, channels)
    # Kernels find a window through the geometry. The last two strides only say, as they would of
    # a stored matrix, that memory runs along the terms and how it is aligned.
    x = images._replace(
        shape=(groups, pixels, weights.columns),
        strides=(channels * images.strides[1], 2 * alignment, 1),
        flags=WINDOW_ROWS,
        scatter=alignment,
    )
    c = target._replace(
        shape=(groups, each, pixels),
        strides=(each * target.strides[1], target.strides[1], count if is_channels_last else 1),
    )
    epilogue = _epilogue(problem)
    if not is_channels_last:
        c = c._replace(scatter=windows.per_image)
        epilogue = epilogue._replace(segments=(windows.per_image, count * windows.per_image))
    geometry = windows.geometry(image_strides, channels, by_channel=by_channel)
    one, zero = Scalar(1, element), Scalar(0, element)
    product = Product(one, weights, x.transposed(), zero, c, epilogue=epilogue, geometry=geometry)
    check_lengths(product)
    CONVOLUTION(plan, product.transposed() if is_channels_last else product)


def _alignment(image_strides: tuple[int, ...], channels: int) -> int:
    """How many terms in a row are neighbours in memory, and as aligned as the first pixel."""
    between_images, between_channels, down, across = image_strides
    return gcd(between_images, down, across, channels) if between_channels == 1 else 1


def _as_matrices(problem: Sliding, device: Device) -> tuple[View, View] | None:
    """The images and the target as matrices of channels by pixels, if that is all it takes."""
    if not problem.windows.are_single_pixels or problem.groups > 1:
        return None
    images, target, is_channels_last = problem.images, problem.target, problem.is_channels_last
    axes = [0, 2, 3] if is_channels_last else [2, 3]
    pixels, strides = merge_axes(
        tuple(images.shape[axis] for axis in axes),
        [tuple(view.strides[axis] for axis in axes) for view in (images, target)],
    )
    is_loose = is_channels_last or device.profile.has_unaligned_vectors
    if len(pixels) != 1 or not (is_loose or pixels[0] * images.element.size % 8 == 0):
        return None
    batch = 1 if is_channels_last else images.shape[0]
    x, c = (
        view._replace(shape=(batch, view.shape[1], *pixels), strides=(*view.strides[:2], *step))
        for view, step in zip((images, target), strides, strict=True)
    )
    return x, c


def _channels_last(plan: Plan, images: View) -> View:
    """A copy of images, or filters, whose channels are neighbours and so load as vectors."""
    count, channels, height, width = images.shape
    copy = plan.scratch(images.element, (count, height, width, channels)).permuted([0, 3, 1, 2])
    pixels, (strides,) = merge_axes(images.shape[2:], [images.strides[2:]])
    if len(pixels) == 1:
        shape = count, channels, *pixels
        source = images._replace(shape=shape, strides=(*images.strides[:2], *strides))
        copy_matrix(plan, source, copy._replace(shape=shape, strides=(*copy.strides[:2], channels)))
    else:
        apply_function(plan, CONVERT, images, copy)
    return copy

"""The constants that planners estimate with, for each kind of CPU."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .cpu import Isa


class Costs(NamedTuple):
    """The constants of the cost model, by default as fitted on Zen 4. A cycle is one vector multiply-add."""

    # Rough rates, which size jobs for threads.
    cycles_per_ns: float = 4
    copied_bytes_per_ns: float = 30
    copied_elements_per_ns: float = 3
    mapped_bytes_per_ns: float = 80  # over all operands of an elementwise kernel
    softmax_elements_per_ns: float = 2
    window_taps_per_ns: float = 40
    ns_per_thread: int = 20_000  # the work that is worth waking one more for
    ns_per_tile_thread: int = 5_000  # the same, as chains are scheduled
    chunk_occupancy: float = 0.8  # threads take whole chunks of a batch if they stay this busy

    # Copies and transposes. Costs of tiles are relative, per byte.
    tile_costs: Mapping[int, float] = {64: 1.0, 32: 1.3, 16: 2.4, 4: 8.0}  # by a vector's bytes
    spilling_tile_factor: float = 1.15
    # By element size: the longest side, in elements, that shuffles serve better than tiles.
    shuffled_sides: Mapping[int, int] = {1: 8, 2: 7, 3: 8, 4: 4, 8: 3}
    # Bytes. At multiples of these strides, rows compete for too few of L1's sets.
    narrow_aliasing_stride: int = 512  # rows of a tile of elements of one or two bytes
    aliasing_stride: int = 1024  # other tiles, and the pixels of a product
    crowded_pixel_stride: int = 512  # the pixels under a depthwise filter
    window_aliasing_stride: int = 4096  # the same, so badly that a spread copy pays
    diagonal_l2s: float = 0.5  # up to this many times L2, tiles of whole lines need no prefetching
    streamed_byte_weight: int = 1  # bytes bypass the caches as if so many times as many
    largest_shared_cache: int = 64 << 20  # bytes; of a larger L3, one job gets no more

    # Elementwise rows, in elements.
    short_row: int = 48  # shorter ones waste enough lanes to be worth joining,
    ragged_row: int = 512  # and so do those up to this length that end within a line
    fewest_joined_rows: int = 48
    joined_row: int = 2048

    # Products.
    transpose_start_cycles: float = 100
    transpose_vector_cycles: float = 3
    pass_start_cycles: float = 60  # of one pass that converts or packs an operand
    pass_vector_cycles: float = 2
    partial_load_cycles: float = 15  # of less than a vector, without masks
    scan_value_cycles: float = 0.17  # to see whether a bfloat16 is tiny
    finish_vector_cycles: float = 16  # for a vector of 8-bit results
    memory_bytes_per_cycle: float = 8  # of short rows that are read side by side
    streamed_rows: int = 16  # of A; up to this many, even a B from memory is read where it lies
    # The same for a B in the caches: under wide tiles, narrow ones, and narrow ones off a line.
    unpacked_rows: tuple[int, int, int] = (128, 48, 16)
    # Rows of B to read at once from memory: for one or two rows of A, and for more.
    far_streams: tuple[int, int] = (8, 16)
    narrow_streams: tuple[int, int] = (16, 256)  # the same from L3, where panels are narrow
    axpy_vectors: tuple[int, int] = (8, 1)  # in a row of B that is worth it: whole ones, ragged
    far_axpy_rows: int = 1  # of A; up to this many take turns on the rows of a B beyond L2
    spreads_in_l2: bool = False  # one row's dot products gain by long streams even from there
    column_major_columns: int = 64  # of B; up to this many, a column-major A is read about once
    columns_per_copied_row: int = 16  # of B; from here a batch of A is copied into one matrix
    shallow_steps: int = 32  # of K; up to this many, writing C to memory is most of the work
    dot_edge_rows: int = 24  # from this M and K on, a dot product beats a mostly empty vector
    dot_edge_depth: int = 48
    half_edge_depth: int = 16  # below this K, a half vector saves less than one more pass costs
    splits_vectors: bool = False  # the widest vectors run as two halves, so a half costs half
    pair_dot_gains: bool = True  # two products of bfloat16 take no longer than one of float32
    column_term_rows: int = 16  # from this M on, a term for each column beats a finish
    unpanelled_columns: int = 4  # packed as rows, since a panel would be mostly padding,
    unpanelled_depth: int = 32  # unless K is below this, where a dot product wastes more
    idle_steps: int = 128  # of K; from here, rows also beat a panel that leaves half a vector idle

    # Winograd's algorithm.
    point_cycles: float = 6  # to transform one point of a tile, for a vector of channels
    filter_point_cycles: tuple[float, float] = (1, 5.5)  # to read a kept one, or to make it
    kept_points_bytes: int = 10 << 20  # larger ones come from memory no faster than they are made
    block_tiles: tuple[int, int] = (24, 48)  # the fewest: with kept points, and with made ones
    made_points_depth: int = 128  # channels of the input
    winograd_slab: int = 64  # channels of the output
    integer_point_cycles: tuple[float, float] = (1, 1)  # to read one: from L2, from beyond
    integer_winograd_beats_dot: bool = False  # its products and sums take different ports

    # Chains of layers.
    map_vector_cycles: float = 2.5
    step_cycles: float = 250  # to start one step on one tile
    barrier_cycles: float = 3000
    far_byte_cycles: float = 0.16  # for a byte that is written and read back beyond L2
    shared_byte_cycles: float = 0.03  # the same, from another core's L2
    fewest_tile_pixels: int = 150  # in a tile that is cut only to keep threads busy
    least_tile_side: int = 8  # pixels, for a product with a wide window
    band_pixels: tuple[int, int] = (3, 12)  # what rereading weights costs: from L2, from beyond
    tap_pass_channels: int = 4  # what a pass over a tap's pixels or sums costs, in more channels
    plane_prefetch_bytes: int = 16384


# For Neoverse N1 to V2, which start two or four multiply-adds of 16 bytes in a clock, at 2.5 to 3 GHz.
# None of these was timed. Those that are left alone count elements or rows, which suit any core.
ARM_COSTS = Costs(
    cycles_per_ns=8,
    # From llvm-mca's models of the kernels' loops: their clocks, times the multiply ports.
    transpose_vector_cycles=4.5,
    pass_vector_cycles=5,
    finish_vector_cycles=30,
    map_vector_cycles=5,
    softmax_elements_per_ns=1,
    window_taps_per_ns=24,
    # Estimates: a core moves 16 bytes a nanosecond beyond its L2, and thrice that within it.
    copied_bytes_per_ns=16,
    mapped_bytes_per_ns=48,
    memory_bytes_per_cycle=2,
    far_byte_cycles=0.5,
    shared_byte_cycles=0.1,
    # Scalar code takes a quarter longer than on Zen 4, and a nanosecond holds twice the cycles.
    transpose_start_cycles=250,
    pass_start_cycles=150,
    step_cycles=625,
    barrier_cycles=7500,
    # L1 is 64 KiB in four ways, so the same number of rows collide at twice the stride.
    narrow_aliasing_stride=1024,
    aliasing_stride=2048,
    window_aliasing_stride=8192,
)

# Zen 5 starts two multiply-adds of 64 bytes in a clock, and its prefetchers follow a panel's rows.
ZEN_5_COSTS = Costs(
    cycles_per_ns=7,
    copied_bytes_per_ns=50,
    mapped_bytes_per_ns=120,
    softmax_elements_per_ns=4,
    window_taps_per_ns=60,
    diagonal_l2s=4,
    streamed_byte_weight=2,
    transpose_start_cycles=150,
    transpose_vector_cycles=6,
    pass_start_cycles=100,
    pass_vector_cycles=4,
    scan_value_cycles=0.45,
    far_streams=(256, 256),
    far_axpy_rows=2,
    shallow_steps=0,
    spreads_in_l2=True,
    point_cycles=12,
    filter_point_cycles=(2, 9),
    integer_point_cycles=(2, 16),
    integer_winograd_beats_dot=True,
)


def costs_of(isas: Sequence[Isa], name: str = "") -> Costs:
    """For these ISAs, lowest first, on the CPU of that name if it is known."""
    if any(isa.arch == "arm" for isa in isas):
        return ARM_COSTS
    if not name:
        return Costs()
    amd = "AMD" in name
    if amd and "family 26," in name and isas[-1].vector_bytes == 64:
        return ZEN_5_COSTS
    return Costs(splits_vectors=amd and "family 25," in name, pair_dot_gains=amd)

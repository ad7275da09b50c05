// out = f(x, y, ...) where some inputs run down the columns of the two innermost axes. A work-item
// takes squares of WIDTH x WIDTH entries and transposes those inputs in registers, so that all its
// loads and stores are whole vectors. A step along either of the two axes is a work-group's tile.
#define FOLLOWS_ROWS 0
<%include file="/arrays/map_operands.cl"/>
<%! from clblas.families.arrays.map_layout import Access %>
<%namespace file="/common/transpose.cl" import="define_transpose"/>
<% transposed = [each for each in inputs if each.is_transposed] %>
% for each in transposed:
${define_transpose(f"transpose_{each.name}", f"{each.name}_values", each.stored.parts)}
% endfor

INLINE void map_square(Place corner, Axis across, Axis down)
{
    // A CPU's own prefetcher does not follow a walk down the tile.
    const Place later = moved(corner, down, 4 * WIDTH);
    #pragma unroll
    for (int i = 0; i < WIDTH; i++) {
% for each in inputs:
    % if each.is_transposed:
        PREFETCH(later.${each.name} + i * across.${each.name});
    % elif each.access is Access.VECTORS:
        PREFETCH(later.${each.name} + i * down.${each.name});
    % endif
% endfor
    }

    Values rows[WIDTH];
    #pragma unroll
    for (int i = 0; i < WIDTH; i++) rows[i] = read_values(moved(corner, down, i), across, 0, false);
% for name in [each.name for each in transposed]:
    ${name}_values ${name}[WIDTH];
    #pragma unroll
    for (int j = 0; j < WIDTH; j++)
        ${name}[j] = read_${name}(corner.${name} + j * across.${name}, down, 0);
    transpose_${name}(${name});
    #pragma unroll
    for (int i = 0; i < WIDTH; i++) rows[i].${name} = ${name}[i];
% endfor
    #pragma unroll
    for (int i = 0; i < WIDTH; i++)
        write_values(moved(corner, down, i), across, 0, false, evaluate(rows[i]));
}

// A work-group is `threads_across` wide, and each of its work-items takes `squares_down` x
// `squares_across` squares.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void map(MAP_ARGUMENTS, long threads_across, long squares_down, long squares_across)
{
    const Place origin = ORIGIN;
    const Axis across = axes.axis[0], down = axes.axis[1];
    const uint thread = get_local_id(0);
    const uint threads_n = threads_across, threads_m = THREADS / threads_n;
    long tile = get_group_id(0);
    const long left = take_step(&tile, across) * squares_across * threads_n + thread % threads_n;
    const long top = take_step(&tile, down) * squares_down * threads_m + thread / threads_n;
    const Place matrix = moved_outside(origin, axes, 2, tile);

    for (int m = 0; m < squares_down; m++) {
        for (int n = 0; n < squares_across; n++) {
            const long row = (top + m * threads_m) * WIDTH, column = (left + n * threads_n) * WIDTH;
            if (row >= down.length || column >= across.length) break;
            if (row + WIDTH <= down.length && column + WIDTH <= across.length) {
                map_square(moved(moved(matrix, down, row), across, column), across, down);
                continue;
            }
            #pragma unroll 1
            for (long i = row; i < min(row + WIDTH, down.length); i++)
                map_vector(moved(matrix, down, i), across, column, true);
        }
    }
    if (NON_TEMPORAL) FENCE_NON_TEMPORAL();
}

// Flash attention in portable OpenCL C. A work-group takes a tile of queries through the keys,
// TILE_KEYS at a time, with an online softmax. Queries lie along the lanes of vectors, so the
// softmax never crosses lanes, and keys and values are read where they lie, an entry for all lanes.
//
// THREADS_K work-items share the keys of a tile, and then the columns of the result, ITEMS_K at a
// time. On a CPU that is one work-item, and the barriers vanish.
<%include file="/nn/attention.cl"/>
<% n = width if width > 1 else "" %>

#define THREADS (THREADS_Q * THREADS_K)
#define ACROSS (THREADS_Q * VECTORS_Q)
#define TILE_QUERIES (ACROSS * WIDTH)
#define TILE_KEYS (THREADS_K * ITEMS_K * KEY_BLOCKS)
#define FOR_EACH(i, j)                                  \
    _Pragma("unroll") for (int i = 0; i < ITEMS_K; i++) \
        _Pragma("unroll") for (int j = 0; j < VECTORS_Q; j++)
#define FOR_EACH_VECTOR(j) _Pragma("unroll") for (int j = 0; j < VECTORS_Q; j++)
#define OWN(j) (own_q + (j) * THREADS_Q)

// A hidden key's weight differs in its sign from one that has underflowed to zero.
#define HIDDEN (-0.0f)
#define IS_HIDDEN(weight) (as_uint${n}(weight) == as_uint(HIDDEN))

// One load brings RUN neighbours of a row. RUN is 1 if the rows are not aligned for more.
% for name, stored in ("k", key_element), ("v", value_element):
<%
    words = run * stored.size // 4
    run_type = f"{name}_t" if run == 1 else f"uint{words if words > 1 else ''}"
%>
typedef union {
    ${run_type} bits;
    ${name}_t entry[RUN];
} ${name}_run;

INLINE ${name}_run load_${name}_run(global const ${name}_t *address)
{
    const ${name}_run run = {*(global const ${run_type} *)address};
    return run;
}
% endfor

// This is 2^x for x <= 0. A CPU driver's own exp2 takes longer than the products around it.
INLINE vector weight_of(vector x)
{
% if loose_vectors:
    const vector clipped = x < -127 ? (vector)(-127) : x, shifted = clipped + 12583039.0f;
    const vector f = clipped - (shifted - 12583039.0f);
    vector power = 1.5353362e-4f;
    % for coefficient in (1.3398874e-3, 9.6184374e-3, 5.5503325e-2, 0.24022648, 0.69314718, 1.0):
    power = power * f + ${coefficient}f;
    % endfor
    // Adding 1.5 * 2^23 + 127 left the biased whole part in the lowest bits.
    return power * as_float${n}(as_uint${n}(shifted) << 23);
% else:
    return exp2(x);
% endif
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void attend(ATTENTION_ARGUMENTS${", LENGTH_ARGUMENTS" if lengths else ""})
{
    local vector queries[KEY_ROOM][ACROSS], weights[TILE_KEYS][ACROSS], shared[THREADS_K][ACROSS];
    const uint thread = get_local_id(0), own_q = thread % THREADS_Q, own_k = thread / THREADS_Q;
    const uint tiles = (sizes.queries + TILE_QUERIES - 1) / TILE_QUERIES, group = get_group_id(0);
    // Under a causal mask the last tiles are the longest, so they go first.
    const int top = (tiles - 1 - group % tiles) * TILE_QUERIES;
    const uint slice = group / tiles % sizes.slices, all_heads = group / tiles / sizes.slices;
    const uint batch = all_heads / sizes.heads, head = all_heads % sizes.heads;
    const uint key_head = head / (sizes.heads / sizes.key_heads);
% if lengths:
    sizes = with_keys(sizes, LENGTH_OF(batch), TILE_KEYS);
% endif
    q += head_start(q_strides, batch, head);
    k += head_start(k_strides, batch, key_head);
    v += head_start(v_strides, batch, key_head);
    mask += head_start(mask_strides, batch, head);

    for (int i = thread; i < TILE_QUERIES * KEY_ROOM; i += THREADS) {
        const int query = min(top + i / KEY_ROOM, sizes.queries - 1), column = i % KEY_ROOM;
        if (column < sizes.key_width)
            ((local float *)queries[column])[i / KEY_ROOM] =
                SCALE * load_input(q + query * q_strides.row + column * q_strides.column);
    }
    vector results[VALUE_BLOCKS][ITEMS_K][VECTORS_Q], largest[VECTORS_Q], divisor[VECTORS_Q];
    #pragma unroll ${unroll}
    for (int block = 0; block < VALUE_BLOCKS; block++) FOR_EACH(i, j) results[block][i][j] = 0;
    FOR_EACH_VECTOR(j) largest[j] = -INFINITY, divisor[j] = 0;

    const int begin = slice * sizes.slice_keys;
    const int end = min((long)min(begin + sizes.slice_keys, sizes.keys),
                        (long)top + TILE_QUERIES + sizes.reach);
    for (int first = begin; first < end; first += TILE_KEYS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const int count = min(TILE_KEYS, end - first);
        const bool has_edge = ${int(mask is not None)} || count < TILE_KEYS
                            || first + TILE_KEYS - 1 - top > sizes.reach;
        vector best[VECTORS_Q];
        FOR_EACH_VECTOR(j) best[j] = largest[j];

        #pragma unroll 1
        for (int base = own_k * ITEMS_K; base < count; base += THREADS_K * ITEMS_K) {
            global const k_t *rows[ITEMS_K];
            vector scores[ITEMS_K][VECTORS_Q];
            FOR_EACH(i, j)
                rows[i] = k + (first + min(base + i, count - 1)) * k_strides.row, scores[i][j] = 0;
            #pragma unroll 2
            for (long column = 0; column < sizes.key_width; column += RUN) {
                k_run runs[ITEMS_K];
                #pragma unroll
                for (int i = 0; i < ITEMS_K; i++)
                    runs[i] = load_k_run(rows[i] + column * (DENSE ? 1 : k_strides.column));
                #pragma unroll
                for (int r = 0; r < RUN; r++)
                    FOR_EACH(i, j)
                        scores[i][j] +=
                            decode_k(runs[i].entry[r]) * queries[column + r][OWN(j)];
            }
            FOR_EACH(i, j) weights[base + i][OWN(j)] = scores[i][j];
            if (has_edge)
                #pragma unroll 1
                for (int key = base; key < min(base + ITEMS_K, count); key++)
                    #pragma unroll 1
                    for (int lane = 0; lane < VECTORS_Q * WIDTH; lane++) {
                        const int place = OWN(lane / WIDTH) * WIDTH + lane % WIDTH;
                        const int query = min(top + place, sizes.queries - 1);
                        local float *score = (local float *)weights[key] + place;
                        // From here on, a score of -inf means that the key is hidden.
                        const float seen = HIDES_KEYS && *score < -FLT_MAX ? -FLT_MAX : *score;
                        *score = first + key - query > sizes.reach
                               ? -INFINITY : masked(seen, mask, mask_strides, query, first + key);
                    }
            FOR_EACH(i, j) {
                const vector score = weights[min(base + i, count - 1)][OWN(j)];
                best[j] = score > best[j] ? score : best[j];
            }
        }
        FOR_EACH_VECTOR(j) shared[own_k][OWN(j)] = best[j];
        barrier(CLK_LOCAL_MEM_FENCE);

        vector shrink[VECTORS_Q];
        FOR_EACH_VECTOR(j) {
            for (int other = 0; other < THREADS_K; other++)
                best[j] = shared[other][OWN(j)] > best[j] ? shared[other][OWN(j)] : best[j];
            // Until a query has seen a key, any finite number will do for the largest score.
            const vector level = best[j] == -INFINITY ? (vector)(0) : best[j];
            shrink[j] = weight_of((largest[j] - level) * TO_BASE_TWO);
            largest[j] = best[j];
            vector sum = 0;
            #pragma unroll 2
            for (int key = own_k; key < count; key += THREADS_K) {
                const vector score = weights[key][OWN(j)];
                const vector weight = weight_of((score - level) * TO_BASE_TWO);
% if hides_keys:
                weights[key][OWN(j)] = score == -INFINITY ? (vector)(HIDDEN) : weight;
% else:
                weights[key][OWN(j)] = weight;
% endif
                sum += weight;
            }
            divisor[j] = divisor[j] * shrink[j] + sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        #pragma unroll ${unroll}
        for (int block = 0; block < VALUE_BLOCKS; block++) {
            const int base = (block * THREADS_K + own_k) * ITEMS_K;
            if (base >= sizes.value_width) continue;
            long columns[ITEMS_K];
            vector sums[ITEMS_K][VECTORS_Q];
            FOR_EACH(i, j) {
                columns[i] =
                    min(base + i, sizes.value_width - RUN) * (DENSE ? 1 : v_strides.column);
                sums[i][j] = results[block][i][j] * shrink[j];
            }
            global const v_t *row = v + first * v_strides.row;
            #pragma unroll ${2 if loose_vectors else 8}
            for (int key = 0; key < count; key++, row += v_strides.row) {
                v_run runs[ITEMS_K / RUN];
                #pragma unroll
                for (int i = 0; i < ITEMS_K; i += RUN)
                    runs[i / RUN] = load_v_run(row + columns[i]);
                FOR_EACH(i, j)
                    sums[i][j] += decode_v(runs[i / RUN].entry[i % RUN]) * weights[key][OWN(j)];
            }
% if hides_keys:
            // A hidden value that is not finite turns a sum into NaN, though its weight is zero.
            // That is rare, so the sums are checked afterwards, and only then redone without it.
            vector probe = 0;
            if (has_edge) FOR_EACH(i, j) probe += sums[i][j];
            if (has_edge && isnan(sum_lanes(probe))) {
                FOR_EACH(i, j) sums[i][j] = results[block][i][j] * shrink[j];
                row = v + first * v_strides.row;
                #pragma unroll 1
                for (int key = 0; key < count; key++, row += v_strides.row)
                    FOR_EACH(i, j) {
                        const float value = load_v(row + columns[i - i % RUN] + i % RUN);
                        const vector weight = weights[key][OWN(j)];
                        sums[i][j] += (IS_HIDDEN(weight) ? (vector)(0) : (vector)(value)) * weight;
                    }
            }
% endif
            FOR_EACH(i, j) results[block][i][j] = sums[i][j];
        }
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_VECTOR(j) shared[own_k][OWN(j)] = divisor[j];
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_VECTOR(j) {
        Lanes total = {(vector)(0)}, level = {largest[j]};
        for (int other = 0; other < THREADS_K; other++) total.whole += shared[other][OWN(j)];
        #pragma unroll ${unroll}
        for (int block = 0; block < VALUE_BLOCKS; block++)
            #pragma unroll ${unroll}
            for (int i = 0; i < ITEMS_K; i++) {
                const int column = (block * THREADS_K + own_k) * ITEMS_K + i;
                const vector sums = results[block][i][j];
                const Lanes lanes =
                    {records ? sums : total.whole == 0 ? (vector)(0) : sums / total.whole};
                #pragma unroll ${unroll}
                for (int w = 0; w < WIDTH; w++) {
                    const int query = top + OWN(j) * WIDTH + w;
                    const long line = (long)all_heads * sizes.queries + query;
                    if (query >= sizes.queries || column >= sizes.value_width) continue;
                    if (!records) {
                        store_input(out + line * sizes.value_width + column, lanes.lane[w]);
                        continue;
                    }
                    global float *record = records + (line * sizes.slices + slice) * RECORD_SIZE;
                    record[column] = lanes.lane[w];
                    if (column == 0)
                        vstore2((float2)(level.lane[w], total.lane[w]), 0,
                                record + sizes.value_width);
                }
            }
    }
}

// Applies `formula` to up to three vectors, entry by entry. A work-group takes `rounds` runs of
// THREADS x UNROLL vectors. Runs are counted from `start`, which lies up to a vector before the
// first entry so that they begin on a vector boundary.
<%include file="/common/vectors.cl"/>
<%include file="/level1/strided.cl"/>

#define RUN (THREADS * UNROLL * WIDTH)

typedef struct {
    vector x, y, z;
} Values;

typedef struct {
    number a, b, c, d;
} Factors;

INLINE Values apply(Factors f, Values v)
{
    const vector x = v.x, y = v.y;
% if formula == "copy":
    v.y = x;
% elif formula == "swap":
    v.x = y;
    v.y = x;
% elif formula == "scale":
    v.x = scale(f.a, x);
% elif formula == "scale_by_real":
    v.x = real_part(f.a) * x;
% elif formula == "axpy":
    v.y = scale_add(f.a, x, y);
% elif formula == "rotate":
    v.x = real_part(f.a) * x + real_part(f.b) * y;
    v.y = real_part(f.a) * y - real_part(f.b) * x;
% elif formula == "rotate_modified":
    v.x = f.a * x + f.b * y;
    v.y = f.c * x + f.d * y;
% elif formula == "hadamard":
    const vector product = is_zero(f.a) ? (vector)(0) : times_add(scale(f.a, x), y, (vector)(0));
    v.z = is_zero(f.b) ? product : scale_add(f.b, v.z, product);
% endif
    return v;
}

// `param` is rotm's. A batch has `offsets`, two for each member, and its `factors`.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
void map(long n, long start, long dense, long rounds, long groups_each,
         SCALAR(number, a), SCALAR(number, b),
% for name in "xyz":
         global input_t *${name}, long ${name}_offset, long ${name}_stride,
% endfor
         global const input_t *param, long param_offset, long param_stride,
         global const long *offsets, global const number *factors)
{
    uint group = get_group_id(0);
    Factors f = {VALUE_OF(a), VALUE_OF(b), ZERO, ZERO};
    if (offsets) {
        const uint member = group / (uint)groups_each;
        group -= member * (uint)groups_each;
        x_offset += offsets[2 * (long)member];
        y_offset += offsets[2 * (long)member + 1];
        f.a = factors[member];
    }
% if formula == "rotate_modified":
    // The flag says which entries of the matrix are stored. The others are 1 or -1.
    #define PARAM(i) load_input(param + param_offset + i * param_stride)
    const real flag = PARAM(0);
    if (flag == -2) return;
    f.a = flag == 0 ? 1 : PARAM(1);
    f.c = flag > 0 ? -1 : PARAM(2);
    f.b = flag > 0 ? 1 : PARAM(3);
    f.d = flag == 0 ? 1 : PARAM(4);
% endif
% if formula == "axpy":
    if (is_zero(f.a)) return;
% elif formula == "scale":
    // A factor of one must not turn an infinite complex number into NaN.
    if (PARTS == 2 && is_one(f.a)) return;
% endif
    const bool reads_x = true, reads_y = true, reads_z = !is_zero(f.b);

    const long begin = start + group * rounds * RUN, end = min(n, begin + rounds * RUN);
    // Whole runs have a loop of their own. In a shared one, a CPU's compiler would step dozens of
    // addresses for the other branch each time round.
    for (long run = begin; run < end; run += RUN) {
        // A lone work-item goes through UNROLL parts at once, which keeps more loads in flight.
        const long apart = THREADS == 1 ? (end - run) / RUN * WIDTH : THREADS * WIDTH;
        long first = run + get_local_id(0) * WIDTH;
        #pragma unroll 1
        for (; dense && run >= 0 && run + RUN <= end;
             run += RUN, first += THREADS == 1 ? WIDTH : RUN) {
            Values v[UNROLL];
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) {
% for name in reads:
                v[i].${name} = reads_${name}
                             ? load_input_vector(${name} + ${name}_offset + first + i * apart) : 0;
% endfor
            }
            #pragma unroll
            for (int i = 0; i < UNROLL; i++) {
                v[i] = apply(f, v[i]);
% for name in writes:
                store_input_vector(${name} + ${name}_offset + first + i * apart, v[i].${name});
% endfor
            }
        }
        #pragma unroll 1
        for (long base = run; base < min(end, run + RUN); base += THREADS * WIDTH) {
            const long first = base + get_local_id(0);
            Values v;
% for name in reads:
            v.${name} = gather(${name} + ${name}_offset, ${name}_stride, reads_${name} ? n : 0,
                               first, THREADS, ZERO);
% endfor
            v = apply(f, v);
% for name in writes:
            scatter(${name} + ${name}_offset, ${name}_stride, n, first, THREADS, v.${name});
% endfor
        }
    }
}

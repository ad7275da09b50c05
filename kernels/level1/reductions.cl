// What each reduction means. A `Running` absorbs vectors, lane by lane, and folds into a `State`;
// states combine; the last one gives the result. PAD is an entry that changes nothing.
<%
    real = "double" if element.is_double else "float"
    def vector_of(kind):
        return kind + (str(width) if width > 1 else "")
%>

% if kind in ("sum", "asum", "dot", "dotc"):

#define PAD ZERO
typedef vector Running;
typedef number State;

INLINE Running start_running(void) { return 0; }

INLINE Running absorb(Running sum, vector x, vector y, int step)
{
    % if kind == "sum":
    return sum + x;
    % elif kind == "asum":
    return sum + fabs(x);
    % else:
    return times_add(conjugate_vector_if(${int(kind == "dotc")}, x), y, sum);
    % endif
}

INLINE State fold(Running sum, long first, long gap) { return sum_lanes(sum); }
INLINE State combine(State a, State b) { return a + b; }

INLINE void store_result(global input_t *result, State sum)
{
    % if kind == "asum" and element.is_complex:
    *(global real *)result = sum.x + sum.y;
    % else:
    store_input(result, sum);
    % endif
}

% elif kind == "nrm2":

// Blue's method: entries whose squares would overflow or underflow go to scaled sums of their own.
    % if element.is_double:
#define SMALL 0x1p-511
#define LARGE 0x1p486
#define UP 0x1p563
#define DOWN 0x1p-538
    % else:
#define SMALL 0x1p-63f
#define LARGE 0x1p44f
#define UP 0x1p86f
#define DOWN 0x1p-84f
    % endif

#define PAD ZERO
typedef struct { vector small, middle, large; } Running;
typedef struct { real small, middle, large; } State;

INLINE Running start_running(void)
{
    const Running sums = {(vector)(0), (vector)(0), (vector)(0)};
    return sums;
}

INLINE Running absorb(Running sums, vector x, vector y, int step)
{
    const vector size = fabs(x), none = 0;
    const vector small = (size < SMALL ? x : none) * UP, large = (size > LARGE ? x : none) * DOWN;
    const vector middle = ((size < SMALL) | (size > LARGE)) ? none : x;
    sums.small += small * small;
    sums.middle += middle * middle;
    sums.large += large * large;
    return sums;
}

INLINE real sum_parts(vector v)
{
    const number sum = sum_lanes(v);
    return ${"sum.x + sum.y" if element.is_complex else "sum"};
}

INLINE State fold(Running sums, long first, long gap)
{
    const State state = {sum_parts(sums.small), sum_parts(sums.middle), sum_parts(sums.large)};
    return state;
}

INLINE State combine(State a, State b)
{
    const State state = {a.small + b.small, a.middle + b.middle, a.large + b.large};
    return state;
}

INLINE void store_result(global input_t *result, State sums)
{
    // A NaN is in the middle sum, and the first two cases carry it on.
    const real norm = sums.large > 0 ? sqrt(sums.large + sums.middle * DOWN * DOWN) * (1 / DOWN)
                    : sums.middle != 0 ? sqrt(sums.middle + sums.small * (1 / UP) * (1 / UP))
                    : sqrt(sums.small) * (1 / UP);
    % if element.is_complex:
    *(global real *)result = norm;
    % else:
    store_input(result, norm);
    % endif
}

% else:

// This finds the index of the greatest key. The first of equals wins, and the first NaN beats
// every number.
typedef ${vector_of(real)} Keys;
typedef ${vector_of("long" if element.is_double else "int")} Steps;
typedef struct { Keys keys; Steps steps; } Running;
typedef struct { real key; long index; } State;

<% pads = {"amax": "0", "amin": "INFINITY", "max": "-INFINITY", "min": "INFINITY"} %>
#define PAD from_real(${pads[kind]})

INLINE Keys keys_of(vector x)
{
    % if kind.startswith("a"):
    x = fabs(x);
    % endif
    return ${"-" * kind.endswith("min")}(${"x.even + x.odd" if element.is_complex else "x"});
}

INLINE Running start_running(void)
{
    const Running best = {(Keys)(-INFINITY), (Steps)(0)};
    return best;
}

INLINE Running absorb(Running best, vector x, vector y, int step)
{
    const Keys keys = keys_of(x);
    const Steps stays = (keys <= best.keys) | (best.keys != best.keys);
    best.keys = stays ? best.keys : keys;
    best.steps = stays ? best.steps : (Steps)(step);
    return best;
}

INLINE State combine(State a, State b)
{
    const bool a_is_nan = a.key != a.key, b_is_nan = b.key != b.key;
    if (a.key == b.key || (a_is_nan && b_is_nan)) return a.index < b.index ? a : b;
    return a_is_nan || a.key > b.key ? a : b;
}

// Step s of lane l was the entry first + s gap + l.
INLINE State fold(Running best, long first, long gap)
{
    const union { Keys whole; real lane[WIDTH]; } keys = {best.keys};
    const union { Steps whole; ${"long" if element.is_double else "int"} lane[WIDTH]; } steps =
        {best.steps};
    State state = {-INFINITY, LONG_MAX};
    #pragma unroll ${1 if loose_vectors else ""}
    for (int lane = 0; lane < WIDTH; lane++) {
        const State own = {keys.lane[lane], first + steps.lane[lane] * gap + lane};
        state = combine(state, own);
    }
    return state;
}

INLINE void store_result(global input_t *result, State best)
{
    *(global long *)result = best.index;
}

% endif

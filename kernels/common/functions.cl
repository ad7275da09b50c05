## Defines NAME(x, ...) for `lanes` reals, from a `definition` in the table of functions.py.
## `stored` is the type that the result is rounded to. The helpers avoid the overflow, underflow
## and cancellation that textbook formulas meet far from 1.

<%def name="define_function(name, definition, lanes, stored, inputs='x')">
<%
    from decimal import Decimal

    import ml_dtypes

    real, whole = ("double", "long") if element.is_double else ("float", "int")
    n = lanes if lanes > 1 else ""
    helpers = (
        "between", "tamed", "softplus", "times_sigmoid", "gelu", "gelu_tanh", "mish",
        "tanhshrink", "sine", "cosine", "tangent", "neighbour",
    )
    # A kernel may have dozens of steps, and the helpers take time to parse.
    helpers = helpers if any(f"{helper}(" in definition for helper in helpers) else ()
    tail_coefficients = (
        -1.7981625e-06, 4.9637679e-05, -7.7319539e-04, 7.6322414e-03,
        -5.1603165e-02, -0.46133524, -1.1500841, -1.0,
    )

    tail_above = 0.04044182, 0.18269017, 0.437595, 0.5
    tail_below = 0.101379186, 0.46802503, 1.200297, 1.6730748, 1.0
    exp_coefficients = 0.008368797, 0.041668396, 0.1666652, 0.49999994, 1.0, 1.0

    def horner(x, first, others):
        return "fma(" * len(others) + f"K({first})" + "".join(f", {x}, K({c}))" for c in others)

    def two_words(digits):
        """A constant as its nearest real, and the rest."""
        high = float(element.wide.dtype.type(digits))
        return f"K({high!r})", f"K({float(Decimal(digits) - Decimal(high))!r})"

    root_half = two_words("0.70710678118654752440084436210484904")
    linear = two_words("1.59576912160573071175978423973752747")
    cubic = two_words("0.07135481627260024877633875227986354")
%>
#define T ${real}${n}
#define K(constant) ((T)(${"constant" if element.is_double else "constant##f"}))
#define BITS(x) as_${whole}${n}(x)
#define MAGNITUDE(x) (BITS(x) & ${whole.upper()}_MAX)
#define TINY K(${element.tiny})
% for helper in helpers:
#define ${helper} ${name}_${helper}
% endfor
% if helpers:

// Unlike `clamp`, it keeps a NaN.
INLINE T between(T x, T low, T high) { return x < low ? low : x > high ? high : x; }

// Clamps x where a function has long since reached zero, so that it never meets inf times zero.
INLINE T tamed(T x) { return x < -2000 ? K(-2000.0) : x; }

// PoCL's vector forms spoil the small lanes of a vector that also has a huge one.
% for helper, built_in in ("sine", "sin"), ("cosine", "cos"), ("tangent", "tan"):
INLINE T ${helper}(T x)
{
    % if lanes > 1:
    if (any(!(fabs(x) < 8192)))
        return (T)(${", ".join(f"{built_in}(x.s{lane:x})" for lane in range(lanes))});
    % endif
    return ${built_in}(x);
}
% endfor

INLINE T softplus(T x) { return (x > 0 ? x : K(0.0)) + log1p(exp(-fabs(x))); }

// exp(t) alone may be subnormal where the product is not, so it comes as two square roots.
INLINE T times_sigmoid(T factor, T t)
{
    const T root = exp(fabs(t) * K(-0.5));
    return (t < 0 ? factor * root * root : factor) / (1 + root * root);
}

INLINE T gelu(T x)
{
% if stored.is_narrow:
    // A minimax fit of log2 of the normal distribution's tail, good to a fifth of a float16's last
    // place. It is several times as quick as erfc, which matters in a GEMM's epilogue.
    const T a = fmin(fabs(x), K(14.5));
    T fit = K(2.7809614e-08);
    % for coefficient in tail_coefficients:
    fit = fit * a + K(${coefficient});
    % endfor
    const T tail = exp2(fit);
    return x * (x < 0 ? tail : 1 - tail);
% elif not element.is_double:
    // The normal distribution's tail is exp(-a^2 / 2) times a minimax quotient, good to 3e-8. The
    // exponent is reduced to r + k log(2) from the exact square, whose rounding exp would magnify.
    const T a = fabs(x) < K(14.5) ? fabs(x) : K(14.5), minus_half = a * K(-0.5);
    const T above = ${horner("a", 0.0040856022, tail_above)};
    const T below = ${horner("a", 0.010240964, tail_below)};
    // This sum rounds to an integer, and leaves the exponent's field of 2^(k + 32) in its low bits.
    const T shifted = fma(a * minus_half, K(1.442695), K(12583071.0)), k = shifted - K(12583071.0);
    const T r = fma(k, K(-1.4286068e-06), fma(a, minus_half, k * K(-0.693145751953125)));
    const T power = ${horner("r", 0.0013814433, exp_coefficients)};
    const T scaled = a * as_float${n}(as_uint${n}(shifted) << 23) * (above / below * power);
    return fma(scaled, K(-0x1p-32), x < 0 ? K(-0.0) : x);
% else:
    // In the tail, erfc multiplies the rounding error of its argument by 2 t; so make up for that.
    const T t = -x * ${root_half[0]};
    const T error = fma(-x, ${root_half[0]}, -t) - x * ${root_half[1]};
    return K(0.5) * x * (t > 1 ? 1 - 2 * t * error : K(1.0)) * erfc(t);
% endif
}

// This is x sigmoid(t), with t = x (linear + cubic x^2). The tail magnifies t's rounding error, so
// t is carried in double-word arithmetic.
INLINE T gelu_tanh(T x)
{
    // These products must be rounded, and a compiler would fuse plain ones with the next sum.
    const T square = fma(x, x, K(0.0)), term = fma(${cubic[0]}, square, K(0.0));
    const T factor = term + ${linear[0]}, t = fma(x, factor, K(0.0));
% if stored.is_narrow:
    return times_sigmoid(x, t);
% else:
    const T term_error =
        fma(${cubic[0]}, square, -term) + ${cubic[0]} * fma(x, x, -square) + ${cubic[1]} * square;
    const T factor_error = (term - factor) + ${linear[0]} + ${linear[1]} + term_error;
    const T error = fma(x, factor, -t) + x * factor_error;
    return times_sigmoid(((x < -2) & (x > -30)) ? x + x * error : x, t);
% endif
}

// tanh(softplus(x)) = e (e + 2) / (e (e + 2) + 2), with e = exp(x).
INLINE T mish(T x)
{
    const T root = exp(x * K(0.5)), e = root * root;
    return x > 20 ? x : x * ((e + 2) / (e * (e + 2) + 2)) * root * root;
}

// Near zero x - tanh(x) cancels, so it comes from Lambert's continued fraction:
// tanh(x) = x / (1 + x^2 / (3 + x^2 / (5 + ...))).
INLINE T tanhshrink(T x)
{
    const T square = x * x;
    T above = K(${27.0 if element.is_double else 17.0}), below = K(1.0);
    #pragma unroll
    for (int odd = ${25 if element.is_double else 15}; odd >= 3; odd -= 2) {
        const T next = (T)(odd) * above + square * below;
        below = above;
        above = next;
    }
    return fabs(x) < 2 ? x * (square * below / (above + square * below)) : x - tanh(x);
}

// The next number of the element after x, towards y.
INLINE T neighbour(T x, T y)
{
    const T next = nextafter(x, y);
% if element.is_narrow:
    const T binade = fmax(as_float${n}(BITS(next) & 0x7f800000), TINY);
    const T moved = copysign(x + copysign(binade * K(${element.epsilon}), y - x), next);
    const T largest = K(${float(ml_dtypes.finfo(element.dtype).max)});
    return ((x == y) | (next != next)) ? next : fabs(x) > largest ? copysign(largest, x) : moved;
% else:
    return next;
% endif
}
% endif

INLINE T ${name}(${", ".join(f"T {each}" for each in inputs)}) { return ${definition}; }

% for macro in ["T", "K", "BITS", "MAGNITUDE", "TINY", *helpers]:
#undef ${macro}
% endfor
</%def>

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

    # Minimax fits for GELU, from the highest power down. Beyond `reach` it rounds to x or to zero.
    if element.is_double:
        reach, digits, bias, log_2 = 39.0, 52, 1023, (0.6931471803691238, 1.9082149292705877e-10)
        tail_above = (
            2.2355479654118176e-07, 6.960015997391091e-06, 0.00010637188989837693,
            0.0010381019738060252, 0.007113843622936395, 0.03563144078205357, 0.1319410235013772,
            0.3571336471689115, 0.6793392968471119, 0.827754703244524, 0.5,
        )
        tail_below = (
            5.603687739393774e-07, 1.7446172890974668e-05, 0.0002671951556159577,
            0.002619581932589124, 0.018097275606759097, 0.09188202063805959, 0.3480311885015245,
            0.979486406424472, 2.000537332545495, 2.8162037617633255, 2.453393967291914, 1.0,
        )
        exp_fit = (
            2.5001387812970924e-08, 2.7630354322736693e-07, 2.7557582514564646e-06,
            2.4801492802139135e-05, 0.00019841269510516133, 0.0013888888943918638,
            0.00833333333349283, 0.04166666666652904, 0.16666666666666416, 0.5000000000000011, 1.0,
            1.0,
        )
    else:
        reach, digits, bias, log_2 = 14.5, 23, 127, (0.693145751953125, 1.4286068e-06)
        tail_above = 0.0040856022, 0.04044182, 0.18269017, 0.437595, 0.5
        tail_below = 0.010240964, 0.101379186, 0.46802503, 1.200297, 1.6730748, 1.0
        exp_fit = 0.0013814433, 0.008368797, 0.041668396, 0.1666652, 0.49999994, 1.0, 1.0

    def horner(x, fit):
        return "fma(" * len(fit[1:]) + f"K({fit[0]})" + "".join(f", {x}, K({c}))" for c in fit[1:])

    def two_words(digits):
        """A constant as its nearest real, and the rest."""
        high = float(element.wide.dtype.type(digits))
        return f"K({high!r})", f"K({float(Decimal(digits) - Decimal(high))!r})"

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
% else:
    // The normal distribution's tail is exp(-a^2 / 2) times a quotient of polynomials. The exponent
    // is reduced to r + k log(2) from the exact square, whose rounding error exp would magnify.
    const T a = fabs(x) < K(${reach}) ? fabs(x) : K(${reach}), minus_half = a * K(-0.5);
    const T quotient = ${horner("a", tail_above)} / ${horner("a", tail_below)};
    // Adding this rounds to an integer, and leaves the exponent of 2^(k + 96) in the low bits.
    const T magic = K(${1.5 * 2**digits + bias + 96});
    const T shifted = fma(a * minus_half, K(1.4426950408889634), magic), k = shifted - magic;
    const T r = fma(k, K(-${log_2[1]}), fma(a, minus_half, k * K(-${log_2[0]})));
    const T scale = as_${real}${n}(as_u${whole}${n}(shifted) << ${digits});
    const T scaled = a * scale * (quotient * ${horner("r", exp_fit)});
    return fma(scaled, K(-0x1p-96), x < 0 ? K(-0.0) : x);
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

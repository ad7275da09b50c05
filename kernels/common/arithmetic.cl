## Defines the type `operand`, and the helpers that the definitions in core/functions.py use. An
## operand is `lanes` values of the element `computed`; only reals come as more than one.
<%namespace file="/common/exact.cl" import="exact_type"/>
<%! from clblas.core.elements import Kind %>

<%def name="arithmetic(computed, lanes)">
typedef ${exact_type(computed, lanes)} operand;

% if computed.kind is Kind.REAL:
<%
    # The commonest exponents go without `pow`, which is slow and less exact.
    quick = {
        "2": "x * x",
        "3": "x * x * x",
        "-1": "1 / x",
        "0.5f": "half_power(x)",
        "1.5f": "half_power(x) * fabs(x)",
        "-0.5f": "1 / half_power(x)",
        "-1.5f": "1 / half_power(x) / fabs(x)",
    }
%>
// Unlike a square root, it is positive at negative zero and at negative infinity.
INLINE operand half_power(operand x) { return x == -INFINITY ? -x : sqrt(x) + 0; }

INLINE operand power(operand x, operand y)
{
    % for exponent, value in quick.items():
    if (${f"all(y == {exponent})" if lanes > 1 else f"y == {exponent}"}) return ${value};
    % endfor
    operand result = pow(x, y);
    % for exponent, value in quick.items() if lanes > 1 else ():
    result = y == ${exponent} ? ${value} : result;
    % endfor
    return result;
}

// `fmod` gives a remainder the sign of x, and numpy gives it the sign of y.
INLINE operand floor_remainder(operand x, operand y)
{
    const operand rest = fmod(x, y);
    return rest == 0 ? copysign((operand)0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

// The floor of x / y itself would be one too large where the quotient is rounded up to an integer.
INLINE operand floor_quotient(operand x, operand y)
{
    const operand rest = fmod(x, y), toward_zero = rint((x - rest) / y);
    const operand whole = ((rest != 0) & ((rest < 0) != (y < 0))) ? toward_zero - 1 : toward_zero;
    return y == 0 ? x / y : whole == 0 ? copysign((operand)0, x / y) : whole;
}
% elif computed.kind is Kind.INTEGER:
// Signed overflow is undefined in C, so whatever may wrap round is done in this type.
typedef ${"ulong" if computed.size == 8 else "uint"} wrapping;
#define IS_SIGNED ${int(computed.dtype.kind == "i")}
#define OPERAND_BITS ${8 * computed.size}

INLINE operand power(operand x, operand y)
{
    if (y < 0) return x == 1 || x == -1 ? (y & 1 ? x : 1) : 0;
    wrapping result = 1;
    for (wrapping factor = x; y; y >>= 1, factor *= factor)
        if (y & 1) result *= factor;
    return result;
}

// A CPU traps on a divisor of zero, and on the least integer divided by -1.
INLINE operand floor_remainder(operand x, operand y)
{
    const operand rest = x % (y == 0 || (IS_SIGNED && y == -1) ? 1 : y);
    return rest && (rest < 0) != (y < 0) ? rest + y : rest;
}

INLINE operand floor_quotient(operand x, operand y)
{
    if (y == 0) return 0;
    if (IS_SIGNED && y == -1) return -(wrapping)x;
    return x / y - (x % y && (x < 0) != (y < 0));
}

INLINE wrapping common_divisor(wrapping x, wrapping y)
{
    while (y) {
        const wrapping rest = x % y;
        x = y;
        y = rest;
    }
    return x;
}
% elif computed.kind is Kind.COMPLEX:
<%include file="/common/complex_functions.cl"/>

INLINE operand complex_quotient(operand x, operand y)
{
    return is_zero(y) ? x / fabs(y.x) : divide(x, y);
}

// Small whole exponents go by repeated squaring, which is exact where its products are.
INLINE operand power(operand x, operand y)
{
    if (is_zero(y)) return ONE;
    if (is_zero(x)) return y.x > 0 ? ZERO : (operand)(NAN);
    if (y.y == 0 && y.x == trunc(y.x) && fabs(y.x) < 100) {
        operand result = ONE;
        for (int n = fabs(y.x); n; n >>= 1, x = times(x, x))
            if (n & 1) result = times(result, x);
        return y.x < 0 ? complex_quotient(ONE, result) : result;
    }
    return complex_exp(times(y, complex_log(x)));
}
% endif
</%def>

## The seam for exact values of any stored element. Integers are held as themselves, booleans as a
## uchar of 0 or 1, narrow floating-point types as floats, and complex numbers as pairs. It needs
## no other file and no `element`, only the constant `loose_vectors`, and it uses float64 only for
## elements that are made of it.
<%namespace file="/common/storage.cl" import="accessors"/>
<%!
    import math

    import numpy as np

    from clblas.core.elements import FLOAT64, Kind

    def c_type_of(element, lanes):
        count = lanes * element.parts
        return f"{element.exact.c_type}{count if count > 1 else ''}"

    def text_of(value, element):
        if element.kind is Kind.BOOLEAN:
            return str(int(value > 0 if math.isinf(value) else value != 0))
        if element.kind is Kind.INTEGER:
            limits = np.iinfo(element.dtype)
            whole = {-math.inf: limits.min, math.inf: limits.max}.get(value, value)
            return f"({element.c_type}){int(whole) % 2**64}UL"
        text = f"{value:g}".replace("inf", "INFINITY").replace("nan", "NAN")
        imaginary = "0" if math.isfinite(value) else text
        return f"({c_type_of(element, 1)})({text}{f', {imaginary}' * element.is_complex})"
%>

## The C type of `lanes` values.
<%def name="exact_type(element, lanes=1)">${c_type_of(element, lanes)}</%def>

## One value as C text. For integers, an infinity stands for the end of their range.
<%def name="literal(value, element)">${text_of(value, element)}</%def>

<%def name="prepare(*elements)">
% if any(each.real is FLOAT64 for each in elements):
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% endif
#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif
</%def>

## Defines all that `storage` does, for values of the type NAME_value and for vectors of `lanes` of
## them, NAME_values. The union NAME_lanes takes such a vector apart.
<%def name="exact(name, stored, lanes=1)">
${prepare(stored)}
typedef ${c_type_of(stored, 1)} ${name}_value;
typedef ${c_type_of(stored, lanes)} ${name}_values;

typedef union {
    ${name}_values whole;
    ${name}_value lane[${lanes}];
} ${name}_lanes;

${accessors(name, stored, stored.exact, name + "_value", name + "_values", lanes)}
</%def>

## Defines NAME(x), which turns `lanes` values of `source` into values of `target` as numpy's
## `astype` does. Where numpy leaves the result open, floating-point numbers saturate, and NaN gives
## zero. The rounding to a narrow type is left to the store.
<%def name="conversion(name, source, target, lanes=1)">
<%
    n = lanes if lanes > 1 else ""
    result, real = c_type_of(target, lanes), c_type_of(target.real, lanes)
    part = "x.even" if source.is_complex else "x"
%>
${prepare(source, target)}
INLINE ${result} ${name}(${c_type_of(source, lanes)} x)
{
% if source is target:
    return x;
% elif target.kind is Kind.BOOLEAN:
    const ${c_type_of(source.real, lanes)} zero = 0;
    return convert_${result}((${part} != zero)${" | (x.odd != zero)" * source.is_complex})
         & (uchar)1;
% elif target.kind is Kind.INTEGER and source.kind in (Kind.REAL, Kind.COMPLEX):
    return convert_${result}_sat(${part} != ${part} ? 0 : ${part});
% elif target.is_complex and not source.is_complex:
    ${result} pairs = 0;
    pairs.even = convert_${real}(x);
    return pairs;
% elif target.is_narrow and source.real is FLOAT64:
    // Rounding to odd gives a float that rounds to the narrow type exactly as the double would.
    const float${n} near = convert_float${n}(${part});
    const double${n} back = convert_double${n}(near);
    const int${n} down = convert_int${n}((fabs(back) > fabs(${part})) & 1);
    const int${n} is_inexact = convert_int${n}(((back != ${part}) & (back == back)) & 1);
    return as_float${n}((as_int${n}(near) - down) | is_inexact);
% else:
    return convert_${result}(${"x" if target.is_complex else part});
% endif
}
</%def>

// sums += A B for a warp's 16 x 8 block. A lane holds MMA_REGISTERS of each of two rows of A, 8
// apart, and as many of one column of B; `arithmetic` says what they are.
<%
    is_double, is_integer = arithmetic == "f64", arithmetic == "int8"
    in_register = {"f16": 2, "bf16": 2, "int8": 4}.get(arithmetic, 1)
    count = mma_registers
    def listed(first, length):
        return "{" + ", ".join(f"%{first + i}" for i in range(length)) + "}"
    bits = (lambda x: f'"d"({x})') if is_double else (lambda x: f'"r"(as_uint({x}))')
    sum_of = lambda i: f'"+{"d" if is_double else "r" if is_integer else "f"}"(sums[{i}])'
    of_a = [f"{a}[{j}]" for j in range(count) for a in ("upper", "lower")]
    shape = f"m16n8k{4 * count * in_register}"
    kinds = {"f64": "f64.f64.f64.f64", "int8": "s32.s8.s8.s32"}.get(
        arithmetic, f"f32.{arithmetic}.{arithmetic}.f32")
%>
% if is_double:
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double factor_t;
typedef double sum_t;
% else:
typedef ${"uint" if in_register > 1 else "float"} factor_t;
typedef ${"int" if is_integer else "float"} sum_t;
% endif

INLINE void mma(sum_t sums[4], const factor_t *upper, const factor_t *lower, const factor_t *b)
{
% if is_double and capability < 90:
    % for j in range(count):
        % for half, a in enumerate(("upper", "lower")):
    asm volatile("mma.sync.aligned.m8n8k4.row.col.${kinds} {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : ${sum_of(2 * half)}, ${sum_of(2 * half + 1)} : "d"(${a}[${j}]), "d"(b[${j}]));
        % endfor
    % endfor
% else:
    asm volatile("mma.sync.aligned.${shape}.row.col.${kinds} "
                 "${listed(0, 4)}, ${listed(4, 2 * count)}, "
                 "${listed(4 + 2 * count, count)}, ${listed(0, 4)};"
                 : ${", ".join(map(sum_of, range(4)))}
                 : ${", ".join(map(bits, of_a))},
                   ${", ".join(bits(f"b[{j}]") for j in range(count))});
% endif
}

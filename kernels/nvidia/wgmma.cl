## Defines NAME(sums, a, b, keep), which starts sums = A B, plus the old sums if `keep`, for 64
## rows, `columns` columns and 32 bytes' worth of terms. `a` and `b` are descriptors of operands in
## local memory, unless `a_in_registers`. An operand is `transposed` if its lines run across the
## terms.

<%def name="wgmma(name, columns, a_transposed=False, b_transposed=False, a_in_registers=False)">
<%
    count = columns // 2
    sums = ", ".join(f"%{i}" for i in range(count))
    if a_in_registers:
        a = "{" + ", ".join(f"%{count + 2 + i}" for i in range(4)) + "}"
        a_values = ", ".join(f'"r"(a[{i}])' for i in range(4))
    else:
        a, a_values = f"%{count + 2}", '"l"(a)'
    flags = [] if arithmetic == "tf32" else [a_transposed, b_transposed][a_in_registers:]
    transposes = "".join(f", {int(flag)}" for flag in flags)
    shape = f"m64n{columns}k{8 if arithmetic == 'tf32' else 16}.f32.{arithmetic}.{arithmetic}"
%>
INLINE void ${name}(float *sums, ${"const uint *a" if a_in_registers else "ulong a"}, ulong b,
                    uint keep)
{
    asm volatile(SM90A("{ .reg .pred p; setp.ne.b32 p, %${count}, 0; "
                       "wgmma.mma_async.sync.aligned.${shape} "
                       "{${sums}}, ${a}, %${count + 1}, p, 1, 1${transposes}; }")
                 : ${", ".join(f'"+f"(sums[{i}])' for i in range(count))}
                 : "r"(keep), "l"(b), ${a_values});
}
</%def>

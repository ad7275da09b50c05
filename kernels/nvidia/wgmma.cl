## Defines NAME(sums, a, b, keep), which starts sums = A B, plus the old sums if `keep`, for 64
## rows, `columns` columns and 32 bytes' worth of terms. `a` and `b` are descriptors of operands in
## local memory, unless `a_in_registers`. An operand is `transposed` if its lines run across the
## terms. Operands of one byte cannot be, and `byte_types` has PTX's name for the type of each.

<%def name="wgmma(name, columns, a_transposed=False, b_transposed=False, a_in_registers=False)">
<%
    count = columns // 2
    sums = ", ".join(f"%{i}" for i in range(count))
    if a_in_registers:
        a = "{" + ", ".join(f"%{count + 2 + i}" for i in range(4)) + "}"
        a_values = ", ".join(f'"r"(a[{i}])' for i in range(4))
    else:
        a, a_values = f"%{count + 2}", '"l"(a)'
    is_integer = arithmetic == "int8"
    depth = {"tf32": 8, "f16": 16, "bf16": 16}.get(arithmetic, 32)
    transposes = [a_transposed, b_transposed][a_in_registers:] if depth == 16 else []
    flags = "" if is_integer else "".join(f", {int(flag)}" for flag in (1, 1, *transposes))
    types = "s32" if is_integer else "f32", *context.get("byte_types", (arithmetic,) * 2)
    shape = f"m64n{columns}k{depth}.{'.'.join(types)}"
%>
INLINE void ${name}(${"int" if is_integer else "float"} *sums,
                    ${"const uint *a" if a_in_registers else "ulong a"}, ulong b, uint keep)
{
    asm volatile(SM90A("{ .reg .pred p; setp.ne.b32 p, %${count}, 0; "
                       "wgmma.mma_async.sync.aligned.${shape} "
                       "{${sums}}, ${a}, %${count + 1}, p${flags}; }")
                 : ${", ".join(f'"+{"fr"[is_integer]}"(sums[{i}])' for i in range(count))}
                 : "r"(keep), "l"(b), ${a_values});
}
</%def>

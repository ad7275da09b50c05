// Sub-group operations for users' kernels. Every work-item of a work-group must reach each call.
<%include file="/common/subgroup_exchange.cl"/>
<%
    limits = {
        "int": ("INT_MIN", "INT_MAX"), "uint": ("0", "UINT_MAX"),
        "long": ("LONG_MIN", "LONG_MAX"), "ulong": ("0", "ULONG_MAX"),
        "float": ("-INFINITY", "INFINITY"), "double": ("-INFINITY", "INFINITY"),
    }
%>

% for kind, (lowest, highest) in limits.items():
<%
    prefix = "f" if lowest == "-INFINITY" else ""
    operations = [
        ("sum", "earlier + x", "0"),
        ("prod", "earlier * x", "1"),
        ("min", prefix + "min(earlier, x)", highest),
        ("max", prefix + "max(earlier, x)", lowest),
    ]
%>
    % if kind == "double":
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
    % endif
    % if kind != "uint":
CLBLAS_INLINE ${kind} clblas_shuffle_${kind}(clblas_sub_group g, ${kind} x, uint lane)
{
        % if kind in ("int", "float"):
    return as_${kind}(clblas_shuffle_uint(g, as_uint(x), lane));
        % else:
    const uint low = clblas_shuffle_uint(g, as_uint2(x).x, lane);
    const uint high = clblas_shuffle_uint(g, as_uint2(x).y, lane);
    return as_${kind}((uint2)(low, high));
        % endif
}
    % endif

CLBLAS_INLINE ${kind} clblas_broadcast_${kind}(clblas_sub_group g, ${kind} x, uint lane)
{
    return clblas_shuffle_${kind}(g, x, lane);
}

    % for name, combined, identity in operations:
CLBLAS_INLINE ${kind} clblas_inclusive_${name}_${kind}(clblas_sub_group g, ${kind} x)
{
    for (uint distance = 1; distance < clblas_max_size(g); distance *= 2) {
        const bool has_earlier = clblas_lane(g) >= distance;
        const ${kind} earlier =
            clblas_shuffle_${kind}(g, x, has_earlier ? clblas_lane(g) - distance : 0);
        x = has_earlier ? ${combined} : x;
    }
    return x;
}

CLBLAS_INLINE ${kind} clblas_exclusive_${name}_${kind}(clblas_sub_group g, ${kind} x)
{
    x = clblas_shuffle_${kind}(g, clblas_inclusive_${name}_${kind}(g, x),
                               max(clblas_lane(g), 1u) - 1);
    return clblas_lane(g) == 0 ? ${identity} : x;
}

CLBLAS_INLINE ${kind} clblas_${name}_${kind}(clblas_sub_group g, ${kind} x)
{
    return clblas_shuffle_${kind}(g, clblas_inclusive_${name}_${kind}(g, x), clblas_size(g) - 1);
}

    % endfor
    % if kind == "double":
#endif
    % endif
% endfor

CLBLAS_INLINE bool clblas_elect(clblas_sub_group g) { return clblas_lane(g) == 0; }
CLBLAS_INLINE bool clblas_all(clblas_sub_group g, bool x) { return clblas_min_uint(g, x); }
CLBLAS_INLINE bool clblas_any(clblas_sub_group g, bool x) { return clblas_max_uint(g, x); }

## Defines a function for each of `steps`, which maps its name to a formula and the element of its
## value. It takes and gives `width` exact values, as `exact.cl` has them.
<%namespace file="/common/exact.cl" import="exact_type, conversion"/>
<%namespace file="/common/arithmetic.cl" import="arithmetic"/>
<%namespace file="/common/functions.cl" import="define_function"/>
<%!
    from clblas.core.elements import FLOAT32, Kind
    from clblas.runtime.templates import in_own_scope

    def arithmetic_of(formula, width):
        """The element that its helpers compute in, and how many lanes they take at once."""
        computed = formula.operands[-1]
        is_uniform = all(each is formula.result for each in formula.operands)
        return computed, width if is_uniform and computed.kind is Kind.REAL else 1
%>

<%def name="define_steps(steps, width)">
<%
    scopes = {}
    for name, (formula, element) in steps.items():
        scopes.setdefault(arithmetic_of(formula, width), {})[name] = formula, element
%>
% for (computed, lanes), own in scopes.items():
<% floating = computed if computed.kind in (Kind.REAL, Kind.COMPLEX) else FLOAT32 %>
${in_own_scope("common/steps.cl", "helpers", "functions", next(iter(own)),
               element=floating, computed=computed, lanes=lanes, own_steps=own, own_width=width)}
% endfor
</%def>

<%def name="helpers()">
<%include file="/common/numbers.cl"/>
${arithmetic(computed, lanes)}
</%def>

<%def name="functions()">
% for name, (formula, stored) in own_steps.items():
<%
    typed = dict(zip("xyzw", formula.operands))
    single = ", ".join([f"{capture(exact_type, each)} {x}" for x, each in typed.items()])
    several = ", ".join([f"{capture(exact_type, e, own_width)} {x}" for x, e in typed.items()])
%>
${conversion(f"{name}_converted", formula.result, stored, own_width)}
    % if all(each is formula.result for each in typed.values()) and computed.kind is Kind.REAL:
${define_function(f"{name}_applied", formula.definition, lanes, stored, list(typed))}
    % else:
INLINE ${exact_type(formula.result)} ${name}_applied(${single})
{
    return ${formula.definition};
}
    % endif

INLINE ${exact_type(stored, own_width)} ${name}(${several})
{
    % if lanes == own_width:
    return ${name}_converted(${name}_applied(${", ".join(typed)}));
    % else:
        % for x, each in *typed.items(), ("result", formula.result):
    union { ${exact_type(each, own_width)} whole; ${exact_type(each)} lane[${own_width}]; }
        ${x}_lanes${f" = {{{x}}}" * (x in typed)};
        % endfor
    #pragma unroll
    for (int i = 0; i < ${own_width}; i++)
        result_lanes.lane[i] = ${name}_applied(${", ".join(f"{x}_lanes.lane[i]" for x in typed)});
    return ${name}_converted(result_lanes.whole);
    % endif
}
% endfor
</%def>

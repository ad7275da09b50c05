## Defines `butterfly_R(v)`, the transform of R points in place, for each radix R. Those of powers
## of two are networks of radix 2. Those of odd primes pair each point with its mirror image.
## That of 10 is Good and Thomas's, which needs no twiddle factors, and must come after that of 5.
<%!
    import math

    def bit_reversed(index, radix):
        return int(f"{index:0{radix.bit_length() - 1}b}"[::-1], 2)
%>
<%def name="define_butterflies(radices)">
<%
    def constant(function, part, whole):
        return f"{function(2 * math.pi * part / whole)!r}{'f' * (not element.is_double)}"
%>
% for radix in radices:
INLINE void butterfly_${radix}(Point *v)
{
    % if radix == 10:
    Point even[5], odd[5];
    EACH(j, 5) {
        even[j] = plus(v[2 * j], v[(2 * j + 5) % 10]);
        odd[j] = minus(v[2 * j], v[(2 * j + 5) % 10]);
    }
    butterfly_5(even), butterfly_5(odd);
    EACH(k, 10) v[k] = k % 2 ? odd[k % 5] : even[k % 5];
    % elif radix % 2 == 0:
    Point apart;
        % for gap in (radix >> shift for shift in range(1, radix.bit_length())):
            % for low in (low for low in range(radix) if not low & gap):
<% high, turn = low + gap, low % gap %>
    apart = minus(v[${low}], v[${high}]);
    v[${low}] = plus(v[${low}], v[${high}]);
                % if turn == 0:
    v[${high}] = apart;
                % elif 2 * turn == gap:
    v[${high}] = times_minus_i(apart);
                % else:
    v[${high}] = turned(apart, (number)(${constant(math.cos, turn, 2 * gap)},
                                        ${constant(math.sin, -turn, 2 * gap)}));
                % endif
            % endfor
        % endfor
        % for low in (low for low in range(radix) if low < bit_reversed(low, radix)):
<% high = bit_reversed(low, radix) %>
    apart = v[${low}], v[${low}] = v[${high}], v[${high}] = apart;
        % endfor
    % else:
<% pairs = range(1, radix // 2 + 1) %>
    const Point first = v[0];
        % for j in pairs:
    const Point sum${j} = plus(v[${j}], v[${radix - j}]);
    const Point apart${j} = times_minus_i(minus(v[${j}], v[${radix - j}]));
    v[0] = plus(v[0], sum${j});
        % endfor
    Point even, odd;
        % for k in pairs:
    even = first, odd = (Point){0, 0};
            % for j in pairs:
    even = plus_scaled(even, sum${j}, ${constant(math.cos, j * k % radix, radix)});
    odd = plus_scaled(odd, apart${j}, ${constant(math.sin, j * k % radix, radix)});
            % endfor
    v[${k}] = plus(even, odd), v[${radix - k}] = minus(even, odd);
        % endfor
    % endif
}
% endfor
</%def>

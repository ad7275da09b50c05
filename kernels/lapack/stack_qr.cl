// Householder QR of a team's matrices. Each work-item takes whole columns.

// Column c becomes (I - tau v v^H) times itself, for the v under the diagonal in column j.
INLINE void reflect(Tile tile, int j, vector tau, int m, int c)
{
    vector dot = AT(j, c);
    for (int i = j + 1; i < m; i++) dot = times_add(conjugate_lanes(AT(i, j)), AT(i, c), dot);
    const vector weight = -times_lanes(tau, dot);
    AT(j, c) += weight;
    for (int i = j + 1; i < m; i++) AT(i, c) = times_add(weight, AT(i, j), AT(i, c));
}

INLINE vector factor(Tile tile, Team team, int m, int n)
{
    for (int j = 0; j < min(m, n); j++) {
        vector largest = 0, squares = 0;
        for (int i = j + 1; i < m; i++) largest = max(largest, fabs(AT(i, j)));
        const vector unit = unit_of(larger_part(largest)), scale = inverse_of_unit(unit);
        for (int i = j + 1; i < m; i++) squares += (AT(i, j) * scale) * (AT(i, j) * scale);
        const Reflector h = reflector_for(AT(j, j), sum_parts(squares), unit);
        SYNC();
        SHARED(i, j + 1, m) AT(i, j) = times_lanes(AT(i, j) * scale, h.factor);
        if (tile.thread == 0) AT(j, j) = h.beta, AT(SIDE, j) = h.tau;
        SYNC();
        SHARED(c, j + 1, n) reflect(tile, j, conjugate_lanes(h.tau), m, c);
        SYNC();
    }
    return 0;
}

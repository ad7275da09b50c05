// The steps of BiCGSTAB; see krylov.cl. r is the residual times SCALE, and RHO its dot product
// with the shadow residual. v is A M p, and t is A M r for the r of half an iteration.

INLINE void begin(READING, vector *sums, global vector *r, global vector *shadow, global vector *p,
                  global vector *v)
{
    const vector residual = real_part(scalars[SCALE]) * *r;
    *r = *shadow = residual;
    *p = *v = 0;
    sums[0] = add_dot(sums[0], residual, residual);
}

INLINE void after_begin(WRITING) { scalars[RHO] = sums[0]; }

INLINE void direct(READING, vector *sums, global vector *p, global vector *r, global vector *v)
{
    *p = scale_add(scalars[BETA], scale_add(-scalars[OMEGA], *v, *p), *r);
}

INLINE void pivot(READING, vector *sums, global vector *shadow, global vector *v)
{
    sums[0] = add_dot(sums[0], *shadow, *v);
}

INLINE void after_pivot(WRITING)
{
    scalars[ALPHA] = checked_quotient(scalars[RHO], sums[0], progress, BREAKDOWN);
}

INLINE void halve(READING, vector *sums, global vector *r, global vector *v)
{
    *r = scale_add(-scalars[ALPHA], *v, *r);
}

INLINE void stabilize(READING, vector *sums, global vector *r, global vector *t)
{
    sums[0] = add_dot(sums[0], *t, *r);
    sums[1] = add_dot(sums[1], *t, *t);
    sums[2] = add_dot(sums[2], *r, *r);
}

// With an OMEGA of zero, `advance` takes only the first half of the iteration, and stops.
INLINE void after_stabilize(WRITING)
{
    const bool is_last = is_zero(sums[1]) || sqrt(real_part(sums[2])) <= real_part(scalars[TARGET]);
    scalars[OMEGA] = is_last ? ZERO : checked_quotient(sums[0], sums[1], progress, BREAKDOWN);
}

INLINE void advance(READING, vector *sums, global vector *x, global vector *r, global vector *m_p,
                    global vector *m_r, global vector *t, global vector *shadow)
{
    const vector change = scale_add(scalars[OMEGA], *m_r, scale(scalars[ALPHA], *m_p));
    const vector residual = scale_add(-scalars[OMEGA], *t, *r);
    sums[0] = add_dot(sums[0], residual, residual);
    sums[1] = add_dot(sums[1], *shadow, residual);
    *x += real_part(scalars[UNSCALE]) * change;
    *r = residual;
}

INLINE void after_advance(WRITING)
{
    end_iteration(scalars, progress, sqrt(real_part(sums[0])));
    stop_if(is_zero(sums[1]), progress, RHO_BREAKDOWN);
    scalars[BETA] = times(checked_quotient(sums[1], scalars[RHO], progress, RHO_BREAKDOWN),
                          checked_quotient(scalars[ALPHA], scalars[OMEGA], progress, BREAKDOWN));
    scalars[RHO] = sums[1];
}

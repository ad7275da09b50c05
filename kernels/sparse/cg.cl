// The steps of conjugate gradients; see krylov.cl. r is the residual times SCALE, z is M r, p the
// direction, and q is A p. RHO is the dot product of r and z.

INLINE void take_rho(global number *scalars, global long *progress, number rho)
{
    scalars[BETA] = checked_quotient(rho, scalars[RHO], progress, RHO_BREAKDOWN);
    scalars[RHO] = rho;
}

INLINE void begin(READING, vector *sums, global vector *r, global vector *p)
{
    *r *= real_part(scalars[SCALE]);
    *p = 0;
}

INLINE void weigh(READING, vector *sums, global vector *r, global vector *z)
{
    sums[0] = add_dot(sums[0], *r, *z);
}

INLINE void after_weigh(WRITING) { take_rho(scalars, progress, sums[0]); }

INLINE void direct(READING, vector *sums, global vector *p, global vector *z)
{
    *p = scale_add(scalars[BETA], *p, *z);
}

// Where M is a diagonal d, z is never stored.
INLINE void direct_diagonal(READING, vector *sums, global vector *p, global vector *r,
                            global vector *d)
{
    *p = scale_add(scalars[BETA], *p, times_add(*d, *r, 0));
}

INLINE void curve(READING, vector *sums, global vector *p, global vector *q)
{
    sums[0] = add_dot(sums[0], *p, *q);
}

INLINE void after_curve(WRITING)
{
    scalars[ALPHA] = checked_quotient(scalars[RHO], sums[0], progress, BREAKDOWN);
}

INLINE vector move(global const number *scalars, global vector *x, global vector *r, vector p,
                   vector q)
{
    const vector residual = scale_add(-scalars[ALPHA], q, *r);
    *x += real_part(scalars[UNSCALE]) * scale(scalars[ALPHA], p);
    *r = residual;
    return residual;
}

INLINE void advance(READING, vector *sums, global vector *x, global vector *r, global vector *p,
                    global vector *q)
{
    const vector residual = move(scalars, x, r, *p, *q);
    sums[0] = add_dot(sums[0], residual, residual);
}

INLINE void after_advance(WRITING) { end_iteration(scalars, progress, sqrt(real_part(sums[0]))); }

// Without M, the square of the residual's norm is the next RHO.
#define advance_plain advance

INLINE void after_advance_plain(WRITING)
{
    after_advance(scalars, progress, first, sums);
    take_rho(scalars, progress, sums[0]);
}

INLINE void advance_diagonal(READING, vector *sums, global vector *x, global vector *r,
                             global vector *p, global vector *q, global vector *d)
{
    const vector diagonal = *d, residual = move(scalars, x, r, *p, *q);
    sums[0] = add_dot(sums[0], residual, residual);
    sums[1] = add_dot(sums[1], residual, times_add(diagonal, residual, 0));
}

INLINE void after_advance_diagonal(WRITING)
{
    after_advance(scalars, progress, first, sums);
    take_rho(scalars, progress, sums[1]);
}

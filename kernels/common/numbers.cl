// Arithmetic on a `number`: a real, or a complex pair, in the precision that `element` is
// computed in. No literal here is a double, because some devices have none.
<%include file="/common/scalars.cl"/>

% if element.is_double:
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
% else:
typedef float real;
% endif

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define PARTS ${element.parts}
#define TRIANGLE (LOWER | UPPER)
#define WINDOWS (WINDOW_ROWS | WINDOW_COLUMNS)
#define ZERO ((number)(0))
#define ONE from_real(1)

% if element.is_complex:
typedef ${"double2" if element.is_double else "float2"} number;

INLINE number from_real(real x) { return (number)(x, 0); }
INLINE real real_part(number x) { return x.x; }
INLINE number conjugate(number x) { return (number)(x.x, -x.y); }
INLINE bool is_zero(number x) { return x.x == 0 && x.y == 0; }

INLINE number times(number a, number b)
{
    return (number)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Smith's method: the squared magnitude of b, which may overflow, is never formed.
INLINE number divide(number a, number b)
{
    if (fabs(b.x) < fabs(b.y)) {
        a = (number)(a.y, -a.x);
        b = (number)(b.y, -b.x);
    }
    const real ratio = b.y / b.x;
    return (number)(a.x + a.y * ratio, a.y - a.x * ratio) / (b.x + b.y * ratio);
}
% else:
typedef real number;

INLINE number from_real(real x) { return x; }
INLINE real real_part(number x) { return x; }
INLINE number conjugate(number x) { return x; }
INLINE bool is_zero(number x) { return x == 0; }
INLINE number times(number a, number b) { return a * b; }
INLINE number divide(number a, number b) { return a / b; }
% endif

INLINE bool is_one(number x) { return is_zero(x - ONE); }
INLINE number conjugate_if(bool wanted, number x) { return wanted ? conjugate(x) : x; }

// PoCL 7 puts barriers in each inner loop that all work-items must run alike, and it then repeats
// the code before some that may be skipped. After this return, which is never taken, it finds none.
#define HIDE_UNIFORM_LOOPS() if (THREADS == 1 && get_global_id(0) >= get_global_size(0)) return

// AMD's compiler cannot unroll a loop of unknown length that calls certain built-in functions.
#ifdef __AMDGCN__
#define UNROLL_WITH_CALLS(count)
#else
#define PRAGMA(words) _Pragma(#words)
#define UNROLL_WITH_CALLS(count) PRAGMA(unroll count)
#endif

// A function that is kept apart has all the registers to itself, though PoCL 7 inlines it anyway.
// In one that has no vector among its arguments, clang would cut each of 512 bits in two.
#if defined(__clang__) && defined(__x86_64__)
#define APART static __attribute__((noinline, min_vector_width(512)))
#else
#define APART static __attribute__((noinline))
#endif

// OpenCL's own `prefetch` does nothing on PoCL, and OpenCL has no non-temporal store.
// Such a store must be aligned, and other cores may not see it before the fence.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address))
#define STORE_NON_TEMPORAL(type, address, value) \
    __builtin_nontemporal_store(value, (global type *)(address))
#define FENCE_NON_TEMPORAL() __sync_synchronize()
#else
#define PREFETCH(address)
#define STORE_NON_TEMPORAL(type, address, value) (*(global type *)(address) = (value))
#define FENCE_NON_TEMPORAL()
#endif

// A CPU's own prefetcher stops at the end of each page, and a driver's buffers have small pages.
#define PREFETCH_AHEAD(address) PREFETCH((global const char *)(address) + 1024)

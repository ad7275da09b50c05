// Scalar arguments, such as alpha and beta. A kernel declares one with SCALAR, reads it with
// VALUE_OF, and hands it to a function that declares it likewise with PASS_ON.
//
// `Plan.launch` defines HELD_SCALARS if any scalar of a launch lies in device memory. Each scalar
// then comes with a buffer, which is null if it is passed by value after all. The host cannot
// take its shortcuts for a zero or a one, so the kernel must give the same results itself.
#ifdef HELD_SCALARS
#define SCALAR(type, name) type name##_given, global const type *name##_buffer, long name##_offset
#define VALUE_OF(name) (name##_buffer ? name##_buffer[name##_offset] : name##_given)
#define PASS_ON(name) name##_given, name##_buffer, name##_offset
#else
#define HELD_SCALARS 0
#define SCALAR(type, name) type name##_given
#define VALUE_OF(name) name##_given
#define PASS_ON(name) name##_given
#endif

/* Oclgrind 21.10 stops if it tracks uninitialised values through a built-in function with a second
 * result in a private or local variable. These compute the same from functions with one result. */
#include "builtins.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* M_PI_F is defined where the built-in functions are declared first: in OpenCL C 1.2 and 2.0. */
static const char source[] =
    "#ifdef M_PI_F\n"
    "#pragma clang system_header\n"
    "#define CLS_F static __attribute__((overloadable, nodebug))\n"
    "#define CLS_IN(T, N, S)"
    " CLS_F T##N clserve_sincos(T##N x, S T##N *p) { *p = cos(x); return sin(x); }"
    " CLS_F T##N clserve_modf(T##N x, S T##N *p) {"
    "  *p = trunc(x); return copysign(isinf(x) ? (T##N)0 : x - trunc(x), x); }"
    " CLS_F T##N clserve_fract(T##N x, S T##N *p) {"
    "  T##N part = fmin(x - floor(x), nextafter((T##N)1, (T##N)0));"
    "  *p = floor(x); return isnan(x) ? x : isinf(x) ? copysign((T##N)0, x) : part; }"
    " CLS_F T##N clserve_frexp(T##N x, S int##N *p) {"
    "  int##N e = convert_int##N(x == (T##N)0 || !isfinite(x)) ? (int##N)0 : ilogb(x) + 1;"
    "  *p = e; return ldexp(x, -e); }\n"
    "#if __OPENCL_C_VERSION__ >= 200\n"
    "#define CLS_OF(T, N) CLS_IN(T, N, __generic)\n"
    "#else\n"
    "#define CLS_OF(T, N) CLS_IN(T, N, __private) CLS_IN(T, N, __local) CLS_IN(T, N, __global)\n"
    "#endif\n"
    "#define CLS_ALL(T)"
    " CLS_OF(T, ) CLS_OF(T, 2) CLS_OF(T, 3) CLS_OF(T, 4) CLS_OF(T, 8) CLS_OF(T, 16)\n"
    "CLS_ALL(float) CLS_ALL(double)\n"
    "#undef CLS_F\n#undef CLS_IN\n#undef CLS_OF\n#undef CLS_ALL\n"
    "#define sincos clserve_sincos\n"
    "#define modf clserve_modf\n"
    "#define fract clserve_fract\n"
    "#define frexp clserve_frexp\n"
    "#endif\n";

cls_status checker_builtins_offer(struct buffer *options, struct error *error) {
    int fd = memfd_create("clserve-builtins", MFD_CLOEXEC); /* open for good */
    if (fd < 0 || write(fd, source, sizeof source - 1) != sizeof source - 1)
        return error_set(error, CLS_E_SYSTEM, "cannot set the checker up: %s", strerror(errno));
    buffer_printf(options, " -include /proc/self/fd/%d", fd);
    return CLS_OK;
}

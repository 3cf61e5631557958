/* Each OpenCL call under a name of its own, for a program that takes the ICD for its loader. */
#include "client/icd/base/icd.h"

/* A jump leaves the arguments as they are, whatever they are. */
#define CALL(name)                                                                                 \
    void by_name_##name(void);                                                                     \
    __attribute__((naked, no_stack_protector)) void by_name_##name(void) {                         \
        __asm__("jmp *dispatch+%c0(%%rip)" : : "i"(offsetof(cl_icd_dispatch, name)));              \
    }
#include <calls.def> /* from the build */

/* Embeds the OpenCL C files. */
#include "sources.h"

#define EMBED(name)                                                                                \
    __asm__(".pushsection .rodata\n.global " #name "_cl\n.hidden " #name "_cl\n" #name "_cl:\n"    \
            ".incbin \"" KERNEL_FOLDER "/" #name ".cl\"\n.byte 0\n.popsection");
OPENCL_SOURCES(EMBED)

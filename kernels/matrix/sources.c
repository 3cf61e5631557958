/* Embeds this folder's OpenCL C files, each after matrix.cl. */
#include "matrix.h"

#define EMBED(name)                                                                                \
    __asm__(".pushsection .rodata\n.global " #name "_cl\n.hidden " #name "_cl\n" #name "_cl:\n"    \
            ".incbin \"" KERNEL_FOLDER "/matrix.cl\"\n"                                            \
            ".incbin \"" KERNEL_FOLDER "/" #name ".cl\"\n.byte 0\n.popsection");
MATRIX_SOURCES(EMBED)

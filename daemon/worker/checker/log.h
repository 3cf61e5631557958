/* Reads the reports that Oclgrind writes to its log, and folds their repeats. */
#pragma once

#include "common/base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Different faults in one launch. Later ones are dropped; these have failed the check already. */
#define MAX_FAULTS 100

/* Oclgrind's addresses hold a buffer's number above an offset of this many bits. */
#define OFFSET_BITS 48

/* Who did something, and where in the source. */
struct site {
    bool has_item, has_group;
    uint64_t item[3], group[3];
    uint64_t line, column;
    enum { DOES_OTHER, DOES_LOAD, DOES_COMPARE_AND_SWAP } does;
    char file[PATH_MAX];
};

struct fault {
    char headline[512]; /* "Invalid read of size 4 at global memory address 0x1000000000010" */
    char detail[128];   /* "Only 4 out of 8 work-items executed barrier" */
    char space[16];     /* "global", "local", "private" or "constant"; or "" */
    bool copies_struct;
    uint64_t buffer; /* 0: none */
    int64_t offset;
    struct site sites[2]; /* a race has two */
    uint64_t count;
};

/* Starts to listen, and points Oclgrind here. */
cls_status checker_log_init(struct error *error);
/* All that has been reported since the last call. The caller frees it. */
struct fault *checker_log_take(size_t *count);

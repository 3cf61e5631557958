/* What the stages of survey_judge share. */
#pragma once

#include "gpus.h"

struct judge {
    const struct survey *survey;
    struct verdicts *verdicts;
    const char *who;
    const char *bad;                /* a fault is only a note while some GPU works */
    struct gpu missed[MAKER_COUNT]; /* one for each maker whose GPUs OpenCL does not offer */
    size_t missed_count;
};

/* Runs any operation by its plan. */
#include "steps.h"

static void (*const runners[OPERATION_COUNT])(struct run *) = {
#define FUNCTION(...) run_map,
#define OPERATION(name, family, inputs, planner, runner, ...) run_##runner,
#include "kernels/plan/operations.def"
};

bool run_may_be_in_place(const struct plan *plan) {
    return runners[plan->id] == run_map;
}

void run_perform(struct run *run, bool through_scratch) {
    struct tensor result = run->result;
    if (through_scratch)
        run->result = run_scratch_like(run, result.type.dtype, result);
    if (!run->stopped)
        runners[run->plan->id](run);
    if (through_scratch)
        copy_into(run, result, run->result);
}

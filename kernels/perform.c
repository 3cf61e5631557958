/* Runs any operation by its plan. */
#include "kernels/run/steps.h"

static void (*const runners[OPERATION_COUNT])(struct run *) = {
#define FUNCTION(...) run_map,
#define OPERATION(name, family, inputs, planner, runner, ...) run_##runner,
#include "kernels/plan/operations.def"
};

bool run_may_be_in_place(const struct plan *plan) {
    return runners[plan->id] == run_map;
}

static bool takes_views(const struct plan *plan) {
    void (*runner)(struct run *) = runners[plan->id];
    return runner == run_map || runner == run_reduce || runner == run_transpose ||
           runner == run_reshape || runner == run_matmul || runner == run_dot ||
           runner == run_solve || runner == run_det || runner == run_cholesky || runner == run_qr ||
           runner == run_lstsq;
}

void run_perform(struct run *run, bool through_scratch) {
    for (size_t i = 0; i < run->plan->count && !takes_views(run->plan); i++) {
        run->inputs[i] = dense(run, run->views[i]);
        run->inputs[i].type = run->plan->inputs[i].type; /* which may be flattened */
    }
    struct tensor result = run->result;
    if (through_scratch)
        run->result = run_scratch_like(run, result.type.dtype, result);
    if (!run->stopped)
        runners[run->plan->id](run);
    if (through_scratch)
        copy_into(run, result, run->result);
}

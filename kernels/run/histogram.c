/* Histograms. The edges are worked out here, so that an element on one falls where NumPy puts it.
 */
#include "common/base/allocate.h"
#include "steps.h"

#include <math.h>

#define ELEMENTS_PER_GROUP (128 * GROUP)

static double find_extreme(struct run *run, enum operation_id operation) {
    struct tensor in = run->inputs[0], out = run_scratch(run, in.type.dtype, 1);
    uint64_t element = 0;
    reduce_into(run, operation, out, in, (struct around){1, in.type.count, 1});
    if (!run->stopped)
        run_check(run, "clEnqueueReadBuffer",
                  clEnqueueReadBuffer(run->queue, out.memory, CL_TRUE, 0, out.type.bytes, &element,
                                      0, NULL, NULL));
    return number_to_real(number_load(in.type.dtype, &element));
}

static void find_range(struct run *run, double *low, double *high) {
    const struct setting_value *range = &run->plan->settings[SETTING_RANGE];
    if (range->text) {
        *low = range->numbers[0];
        *high = range->numbers[1];
    } else if (run->inputs[0].type.count) {
        *low = find_extreme(run, OPERATION_min);
        *high = find_extreme(run, OPERATION_max);
    } else {
        *low = 0;
        *high = 1;
    }
    if (!isfinite(*high - *low))
        run_fail(run, CLS_E_INVALID, "the values run from %g to %g, which is not finite; set range",
                 *low, *high);
    if (*low == *high) {
        *low -= 0.5;
        *high += 0.5;
    }
}

static struct tensor make_edges(struct run *run, cls_dtype dtype, size_t bins, double low,
                                double high) {
    double *edges = allocate((bins + 1) * sizeof *edges), step = (high - low) / (double)bins;
    for (size_t i = 0; i <= bins && !run->stopped; i++) {
        double offset = (double)i * step;
        struct element edge = element_of(dtype, i < bins ? low + offset : high);
        edges[i] = number_to_real(number_load(dtype, edge.bytes));
        if (isinf(edges[i]) || (i && edges[i] <= edges[i - 1]))
            run_fail(run, CLS_E_INVALID, "%s cannot tell %zu bins from %g to %g apart",
                     dtype_name(dtype).text, bins, low, high);
    }
    struct tensor table = run_table(run, dtype, edges, bins + 1);
    free(edges);
    return table;
}

void run_histogram(struct run *run) {
    struct tensor in = run->inputs[0], out = run->result;
    size_t bins = (size_t)run->plan->settings[SETTING_BINS].numbers[0];
    cls_dtype dtype = dtype_is_inexact(in.type.dtype) ? in.type.dtype : CLS_FLOAT64;
    double low, high;
    find_range(run, &low, &high);
    struct tensor edges = make_edges(run, dtype, bins, low, high);
    if (run->plan->id == OPERATION_histogram_bin_edges) {
        copy_into(run, out, edges);
        return;
    }
    if (!run->stopped)
        run_check(run, "clEnqueueFillBuffer",
                  clEnqueueFillBuffer(run->queue, out.memory, &(cl_ulong){0}, sizeof(cl_ulong), 0,
                                      out.type.bytes, 0, NULL, NULL));
    struct source source = {histogram_cl, .may_emulate = true};
    source_dtype(&source, "IN", in.type.dtype);
    source_dtype(&source, "EDGE", dtype);
    source_number(&source, "CHUNK", (uint64_t)ELEMENTS_PER_GROUP);
    LAUNCH(run, run_build(run, &source), "histogram", divide_up(in.type.count, ELEMENTS_PER_GROUP),
           BUFFER(out), BUFFER(in), BUFFER(edges), ULONG(in.type.count), UINT(bins));
}

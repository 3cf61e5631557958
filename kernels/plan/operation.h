/* The built-in operations of operations.def. The library and the worker both check a request with
 * this, so a result's dtype and shape are known without a round trip. */
#pragma once

#include "expression.h"
#include "protocol/wire/message.h"

#define MAX_SETTINGS 5
#define MAX_BINS (1 << 24)
#define MAX_FILTER_RADIUS (1 << 20)
#define ANY_INPUTS 0

enum setting_id {
#define SETTING(id, ...) SETTING_##id,
#include "operations.def"
    SETTING_COUNT
};

/* The places of the words in the CHOICE settings. BOUNDARY's are the first three edges. */
enum metric { METRIC_EUCLIDEAN, METRIC_SQUARED, METRIC_CITYBLOCK, METRIC_CHEBYSHEV, METRIC_COSINE };
enum factor { FACTOR_R, FACTOR_Q, FACTOR_COMPLETE };
enum norm { NORM_BACKWARD, NORM_ORTHO, NORM_FORWARD };
enum overlap { OVERLAP_FULL, OVERLAP_SAME, OVERLAP_VALID };
enum edge_mode { EDGE_CONSTANT, EDGE_REFLECT, EDGE_WRAP, EDGE_NEAREST, EDGE_MIRROR };

struct setting {
    const char *name;
    enum {
        FORM_INTEGER,
        FORM_INTEGERS,
        FORM_REAL,
        FORM_REALS,
        FORM_CHOICE,
        FORM_DTYPE,
        FORM_TEXT
    } form;
    const char *choices, *summary;
};

struct setting_value {
    const char *text; /* NULL: it has no value */
    size_t count;
    double numbers[CLS_MAX_DIMS];
    unsigned choice;
    cls_dtype dtype;
};

/* A function's id is also its operation's. */
enum operation_id {
#define FUNCTION(name, ...) OPERATION_##name,
#define OPERATION FUNCTION
#include "operations.def"
    OPERATION_COUNT
};

struct plan;

struct operation {
    const char *name, *family, *summary;
    size_t inputs; /* or ANY_INPUTS */
    cls_status (*plan)(struct plan *plan, struct error *error);
    struct taken_setting {
        enum setting_id id;
        const char *fallback;
    } takes[MAX_SETTINGS + 1]; /* up to a NULL fallback */
};

extern const struct operation operations[OPERATION_COUNT];
extern const struct setting all_settings[SETTING_COUNT];

/* A request that makes sense, and its result's type. It points into the request's settings. */
struct plan {
    enum operation_id id;
    size_t count;
    struct operand inputs[MAX_OPERANDS]; /* flattened, where the operation does that */
    struct setting_value settings[SETTING_COUNT];
    struct array_type result;
    size_t axes[CLS_MAX_DIMS], axis_count; /* distinct, and counted from the first */
    uint64_t length;                       /* of a Fourier transform */
    struct expression expression;          /* of an elementwise operation */
};

/* NULL sets `error`. */
const struct operation *operation_find(const char *name, struct error *error);
bool operation_is_elementwise(const struct operation *operation);

/* `arrays[i]` is the type of input i if that is an array, else NULL; there are at most
 * MAX_OPERANDS. `result` is the type of the array that is to receive the result, or NULL. */
cls_status plan_init(struct plan *plan, const struct msg_operation *request,
                     const struct array_type *const *arrays, const struct array_type *result,
                     struct error *error);
static inline unsigned plan_axis_bits(const struct plan *plan) {
    unsigned bits = 0;
    for (size_t i = 0; i < plan->axis_count; i++)
        bits |= 1u << plan->axes[i];
    return bits;
}
/* The radius of gaussian_filter's window along an axis, and its standard deviation. */
uint64_t plan_gaussian_radius(const struct plan *plan, size_t axis, double *sigma);

#define DECLARE_PLANNER(planner) cls_status plan_##planner(struct plan *plan, struct error *error);
DECLARE_PLANNER(function)
#define OPERATION(name, family, inputs, planner, ...) DECLARE_PLANNER(planner)
#include "operations.def"

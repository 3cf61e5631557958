/* The elementwise operations, the reductions and the steps like them, each as fused work. */
#include "steps.h"

struct strided strided_of(struct tensor tensor) {
    struct strided strided = {tensor.memory, tensor.type};
    int64_t stride = 1;
    for (size_t axis = tensor.type.ndim; axis--; stride *= (int64_t)tensor.type.shape[axis])
        strided.strides[axis] = stride;
    return strided;
}

/* Broadcasts it to the work's shape. */
static void add_operand(struct fused *fused, struct strided array) {
    struct fused_operand *operand = &fused->operands[fused->count++];
    *operand = (struct fused_operand){array.memory, array.type.dtype, array.offset};
    size_t missing = fused->shape.ndim - array.type.ndim;
    for (size_t axis = 0; axis < array.type.ndim; axis++)
        operand->strides[missing + axis] = array.type.shape[axis] == 1 ? 0 : array.strides[axis];
}

/* The output gets the expression's last value. */
static void fused_begin(struct fused *fused, const struct array_type *shape,
                        const struct expression *expression, const struct strided *inputs,
                        size_t count, struct tensor out) {
    *fused = (struct fused){expression, *shape, count, .combine = OPERATION_astype};
    for (size_t i = 0; i < count; i++)
        add_operand(fused, inputs[i]);
    add_operand(fused, strided_of(out));
    fused->operands[count].node = expression->count - 1;
}

static void map(struct run *run, struct tensor out, const struct expression *expression,
                const struct strided *inputs, size_t count) {
    struct fused fused;
    fused_begin(&fused, &out.type, expression, inputs, count, out);
    fused_run(run, &fused);
}

void run_map(struct run *run) {
    map(run, run->result, &run->plan->expression, run->views, run->plan->count);
}

static void map_copy(struct run *run, struct tensor out, struct strided in) {
    bool converts = out.type.dtype != in.type.dtype;
    struct expression copy = {converts ? 2 : 1,
                              {{NODE_ARRAY, in.type.dtype}, {NODE_CAST, out.type.dtype}}};
    map(run, out, &copy, &in, 1);
}

void copy_into(struct run *run, struct tensor out, struct tensor in) {
    map_copy(run, out, strided_of(in));
}

void gather_into(struct run *run, struct tensor out, struct strided in) {
    cls_dtype dtype = out.type.dtype;
    out.type = in.type;
    out.type.dtype = dtype;
    map_copy(run, out, in);
}

struct tensor dense(struct run *run, struct strided in) {
    struct tensor tensor = {in.memory, in.type};
    struct strided row_major = strided_of(tensor);
    bool is_dense = !in.offset;
    for (size_t axis = 0; axis < in.type.ndim; axis++)
        is_dense &= in.type.shape[axis] == 1 || in.strides[axis] == row_major.strides[axis];
    if (is_dense || !in.type.count)
        return tensor;
    tensor = run_scratch_like(run, in.type.dtype, tensor);
    gather_into(run, tensor, in);
    return tensor;
}

struct tensor converted(struct run *run, struct tensor in, cls_dtype dtype) {
    if (in.type.dtype == dtype)
        return in;
    struct tensor out = run_scratch_like(run, dtype, in);
    copy_into(run, out, in);
    return out;
}

static struct tensor shaped(struct tensor tensor, struct around shape) {
    tensor.type = (struct array_type){tensor.type.dtype,
                                      3,
                                      {shape.outer, shape.length, shape.inner},
                                      shape.outer * shape.length * shape.inner};
    return tensor;
}

static void reduce_axes(struct run *run, enum operation_id operation, struct tensor out,
                        struct strided in, unsigned axes) {
    struct expression load = {1, {{NODE_ARRAY, in.type.dtype}}};
    struct fused fused;
    out.type.ndim = in.type.ndim;
    for (size_t axis = 0; axis < in.type.ndim; axis++)
        out.type.shape[axis] = axes >> axis & 1 ? 1 : in.type.shape[axis];
    fused_begin(&fused, &in.type, &load, &in, 1, out);
    fused.ending = ENDING_REDUCE;
    fused.combine = operation;
    fused.reduced_axes = axes;
    fused_run(run, &fused);
}

void reduce_into(struct run *run, enum operation_id operation, struct tensor out, struct tensor in,
                 struct around shape) {
    reduce_axes(run, operation, out, strided_of(shaped(in, shape)), 1u << 1);
}

void run_reduce(struct run *run) {
    reduce_axes(run, run->plan->id, run->result, run->views[0], plan_axis_bits(run->plan));
}

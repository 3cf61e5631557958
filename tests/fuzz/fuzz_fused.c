/* The checks of a `fused` request. The input is one message, whose arrays have 4 KiB each. */
#include "fuzz.h"
#include "kernels/plan/fused.h"

#define STORAGE_BYTES (4 * KIB)

static void check_inside(const struct fused *fused, size_t index) {
    const struct fused_operand *operand = &fused->operands[index];
    unsigned unused = index == fused->input_count ? fused->reduced_axes : 0;
    int64_t lowest = operand->offset, highest = operand->offset;
    for (size_t axis = 0; axis < fused->shape.ndim; axis++) {
        int64_t length = unused >> axis & 1 ? 1 : (int64_t)fused->shape.shape[axis];
        *(operand->strides[axis] < 0 ? &lowest : &highest) += operand->strides[axis] * (length - 1);
    }
    REQUIRE(lowest >= 0 && (uint64_t)highest < STORAGE_BYTES / dtype_size(operand->dtype));
}

static void check(const struct msg_fused *request) {
    static struct fused fused;
    static struct expression expression;
    uint64_t sizes[MAX_FUSED_OPERANDS];
    struct error error;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = STORAGE_BYTES;
    if (request->inputs.count > MAX_FUSED_INPUTS || request->outputs.count > MAX_FUSED_OUTPUTS ||
        fused_init(&fused, &expression, request, sizes, &error))
        return;
    for (size_t i = 0; fused.shape.count && i < fused.count; i++) {
        const struct msg_operand *given = i < fused.input_count
                                              ? &request->inputs.items[i]
                                              : &request->outputs.items[i - fused.input_count];
        if (given->array)
            check_inside(&fused, i);
    }
    for (size_t i = 1; i < expression.count; i++)
        for (size_t j = 0; j < COUNT_OF(expression.nodes[i].args); j++)
            REQUIRE(expression.nodes[i].args[j] < i);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    msgpack_zone zone;
    struct message message;
    struct error error;
    REQUIRE(msgpack_zone_init(&zone, KIB));
    if (!message_decode((struct bytes){bytes, size}, &zone, &message, &error) &&
        message.op == OP_fused)
        check(&message.as.fused);
    msgpack_zone_destroy(&zone);
    return 0;
}

/* The planning of operations: shapes, settings and expressions. The input is a byte for the
 * operation and one for the number of inputs, their types, and then a setting on each line. */
#include "fuzz.h"
#include "kernels/plan/operation.h"
#include "protocol/wire/bounds.h"

/* A byte for the dtype, one for the rank and one for each length, of which the high ones are huge.
 */
static bool take_type(struct bytes *input, struct array_type *type) {
    uint64_t shape[CLS_MAX_DIMS];
    struct error error;
    cls_dtype dtype = take_byte(input) % (CLS_RAW + 1);
    size_t ndim = take_byte(input) % (CLS_MAX_DIMS + 1);
    for (size_t i = 0; i < ndim; i++) {
        uint8_t length = take_byte(input);
        shape[i] = length < 192 ? length : (UINT64_MAX >> (255 - length));
    }
    return !array_type_init(type, dtype, ndim, shape, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static struct plan plan;
    struct bytes input = {bytes, size};
    struct array_type types[3];
    const struct array_type *arrays[MAX_OPERANDS] = {0};
    struct msg_arg inputs[COUNT_OF(types)];
    const char *lines[8];
    struct msg_operation request = {.name = operations[take_byte(&input) % OPERATION_COUNT].name,
                                    .inputs.items = inputs,
                                    .settings.items = lines};
    request.inputs.count = take_byte(&input) % (COUNT_OF(types) + 1);
    for (size_t i = 0; i < request.inputs.count; i++) {
        arrays[i] = take_type(&input, &types[i]) ? &types[i] : NULL;
        inputs[i] = arrays[i] ? (struct msg_arg){.array = 1, .dtype = ""}
                              : (struct msg_arg){.number = number_from_int(-3), .dtype = ""};
    }
    char *text = as_text(input), *rest = text;
    while (rest && *rest && request.settings.count < COUNT_OF(lines))
        lines[request.settings.count++] = strsep(&rest, "\n");
    struct error error;
    struct array_type checked;
    if (!plan_init(&plan, &request, arrays, NULL, &error)) {
        REQUIRE(!array_type_init(&checked, plan.result.dtype, plan.result.ndim, plan.result.shape,
                                 &error));
        REQUIRE(checked.bytes == plan.result.bytes);
    }
    free(text);
    return 0;
}

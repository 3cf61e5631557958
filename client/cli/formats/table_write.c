/* Writes a table so that other tools read it, and clserve reads it back with no option. */
#include "literal.h"
#include "table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int delimiter_for(const char *path) {
    const char *extension = strrchr(path, '.');
    if (!strcasecmp(extension, ".csv"))
        return ',';
    return strcasecmp(extension, ".tsv") ? ' ' : '\t';
}

static int64_t whole_at(const struct data *data, uint64_t index) {
    cls_dtype dtype = data->type.dtype;
    return number_load(dtype, data->bytes + index * dtype_size(dtype)).negative;
}

/* Whether the first row would look like column names, or the first column like row labels. */
static bool looks_like_labels(const struct data *data, uint64_t width) {
    uint64_t height = data->type.count / width;
    if (dtype_kind(data->type.dtype) == 'f' || height < 2)
        return false;
    bool counts_rows = width > 1;
    for (uint64_t i = 0; counts_rows && i < height; i++)
        counts_rows = whole_at(data, i * width) == (int64_t)i;
    int64_t *first_row = calloc(width, sizeof *first_row);
    for (uint64_t i = 0; first_row && i < width; i++)
        first_row[i] = whole_at(data, i);
    bool may_be_names = first_row && table_numbers_may_be_names(first_row, width);
    free(first_row);
    return counts_rows || may_be_names;
}

cls_status table_write(FILE *out, const char *path, const struct data *data) {
    const struct array_type *type = &data->type;
    if (type->ndim > 2 || strchr("cV", dtype_kind(type->dtype)))
        return fail(CLS_E_TYPE,
                    "a table holds real numbers in up to 2 dimensions, not %s; use .npy",
                    array_type_name(type).text);
    uint64_t width = type->ndim == 2 ? type->shape[1] : 1;
    /* The cells alone do not tell these shapes from a list's. */
    if (type->ndim == 2 && (type->shape[0] < 2 || width < 2))
        fprintf(out, SHAPE_COMMENT "%" PRIu64 "x%" PRIu64 "\n", type->shape[0], width);
    else if (!type->count)
        fputs(SHAPE_COMMENT "0\n", out);
    if (type->count && looks_like_labels(data, width))
        fputc('+', out);
    int delimiter = delimiter_for(path);
    for (uint64_t i = 0; i < type->count; i++) {
        literal_print_element(out, type->dtype, data->bytes + i * dtype_size(type->dtype), true);
        fputc((i + 1) % width ? delimiter : '\n', out);
    }
    return CLS_OK;
}

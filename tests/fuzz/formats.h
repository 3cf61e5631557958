/* What the targets for the command's file formats share. */
#pragma once

#include "client/cli/formats/data.h"
#include "client/cli/formats/table_options.h"
#include "fuzz.h"

#include <math.h>
#include <sys/mman.h>

/* Larger arrays, which a few bytes can claim, only cost time. */
#define MAX_CHECKED_BYTES 65536

typedef cls_status format_reader(FILE *, const char *, cls_dtype, struct data *);
typedef cls_status format_writer(FILE *, const char *, const struct data *);

/* Release `data` whether or not this succeeds. */
static inline cls_status read_bytes(format_reader *read, struct bytes input, const char *path,
                                    cls_dtype dtype, struct data *data) {
    *data = (struct data){0};
    FILE *in = fdopen(memfd_create("input", MFD_CLOEXEC), "w+");
    REQUIRE(in && fwrite(input.data, 1, input.size, in) == input.size && !fseek(in, 0, SEEK_SET));
    cls_status status = read(in, path, dtype, data);
    fclose(in);
    return status;
}

/* Text keeps neither the sign nor the payload of a NaN. */
static inline bool is_same(const struct data *a, const struct data *b) {
    cls_dtype dtype = a->type.dtype;
    size_t size = dtype_size(dtype);
    bool same = dtype == b->type.dtype && a->type.bytes == b->type.bytes;
    for (uint64_t at = 0; same && at < a->type.bytes; at += size)
        same =
            !memcmp(a->bytes + at, b->bytes + at, size) ||
            (dtype_kind(dtype) == 'f' && isnan(number_to_real(number_load(dtype, a->bytes + at))) &&
             isnan(number_to_real(number_load(dtype, b->bytes + at))));
    return same;
}

/* What is read must be written so that it reads back the same, or be refused. */
static inline void check_format(format_reader *read, format_writer *write, struct bytes input,
                                const char *path, cls_dtype dtype) {
    struct data data, again = {0};
    char *text = NULL;
    size_t size = 0;
    if (!read_bytes(read, input, path, dtype, &data) && !data.column_major && data.type.bytes &&
        data.type.bytes <= MAX_CHECKED_BYTES) {
        FILE *out = open_memstream(&text, &size);
        REQUIRE(out);
        cls_status status = write(out, path, &data);
        fclose(out);
        table_options = (struct table_options){0};
        REQUIRE(status || !read_bytes(read, (struct bytes){text, size}, path, dtype, &again));
        REQUIRE(status || is_same(&data, &again));
    }
    free(text);
    data_release(&data);
    data_release(&again);
}

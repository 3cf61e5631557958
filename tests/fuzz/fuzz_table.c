/* Tables, and the lists of a command line. The first byte picks the dtype and the format. */
#include "client/cli/formats/literal.h"
#include "client/cli/formats/table.h"
#include "client/cli/formats/table_options.h"
#include "formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const paths[] = {"a.csv", "a.tsv", "a.txt"};
    struct bytes input = {bytes, size};
    uint8_t mode = take_byte(&input);
    cls_dtype dtype = CLS_BOOL + (mode & 15) % CLS_FLOAT64;
    size_t format = mode >> 4 & 3;
    table_options = (struct table_options){.decimal_mark = "\0\0.,"[mode >> 6]};
    if (format < 3) {
        check_format(table_read, table_write, input, paths[format], dtype);
        return 0;
    }
    char *text = as_text(input);
    struct data data = {0};
    if (!literal_parse(text, dtype, &data))
        REQUIRE(data.type.dtype == dtype && data.type.count <= input.size);
    data_release(&data);
    free(text);
    return 0;
}

/* Numbers and nested lists as text, in both directions. */
#include "data.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

static cls_status read_number(const char *text, cls_dtype dtype, struct number *number) {
    char *end;
    if (!strcasecmp(text, "true") || !strcasecmp(text, "false")) {
        *number = number_from_int(strlen(text) == 4);
        return CLS_OK;
    }
    int base = strpbrk(text, "xX") ? 16 : 10;
    errno = 0;
    if (*text == '-')
        *number = number_from_int(strtoll(text, &end, base));
    else
        *number = (struct number){.kind = NUMBER_NATURAL, .natural = strtoull(text, &end, base)};
    bool is_float = dtype_kind(dtype) == 'f';
    if (*text && !*end && !errno && !is_float)
        return CLS_OK;
    errno = 0;
    *number = number_from_real(strtod(text, &end));
    if (!*text || *end)
        return fail(CLS_E_INVALID, "\"%s\" is not a number", text);
    /* Past 2^53, a double no longer says which integer the text meant. */
    if ((errno && isinf(number->real)) || (!is_float && fabs(number->real) >= 0x1p53))
        return fail(CLS_E_TYPE, "%s is out of range for %s%s", text, dtype_name(dtype).text,
                    is_float ? "" : ", or must be written in whole digits");
    return CLS_OK;
}

cls_status literal_store(const char *text, size_t size, cls_dtype dtype, void *element) {
    char word[512];
    struct number number;
    if (size >= sizeof word)
        return fail(CLS_E_INVALID, "\"%.20s...\" is too long for a number", text);
    *(char *)mempcpy(word, text, size) = '\0';
    cls_status status = read_number(word, dtype, &number);
    return status ? status : number_store(number, dtype, element, thread_error());
}

struct parser {
    const char *text, *at;
    cls_dtype dtype;
    struct buffer bytes;
    size_t ndim; /* SIZE_MAX until the first number or empty list fixes it */
    bool known[CLS_MAX_DIMS];
    uint64_t shape[CLS_MAX_DIMS], index[CLS_MAX_DIMS];
};

static cls_status locate(const struct parser *parser, size_t depth) {
    struct buffer place = {0};
    for (size_t i = 0; i < depth; i++)
        buffer_printf(&place, "%s%" PRIu64 "%s", i ? ", " : "element [", parser->index[i],
                      i + 1 == depth ? "], at " : "");
    if (depth || parser->at != parser->text)
        error_prefix(thread_error(), "%scharacter %zu", buffer_text(&place),
                     (size_t)(parser->at - parser->text) + 1);
    buffer_release(&place);
    return thread_error()->code;
}

static cls_status refuse(const struct parser *parser, size_t depth, const char *why) {
    (void)fail(CLS_E_INVALID, "%s", why);
    return locate(parser, depth);
}

static cls_status parse_number(struct parser *parser, size_t depth) {
    if (parser->ndim == SIZE_MAX)
        parser->ndim = depth;
    if (depth != parser->ndim)
        return refuse(parser, depth, "expected a list, as in the rows before");
    size_t size = strcspn(parser->at, BLANKS ",[]"), item = dtype_size(parser->dtype);
    char *element = buffer_reserve(&parser->bytes, item);
    if (!element)
        return fail_no_memory();
    if (!size)
        return refuse(parser, depth, "expected a number");
    /* For a complex dtype, the number is the real part. */
    memset(element, 0, item);
    if (literal_store(parser->at, size, dtype_component(parser->dtype), element))
        return locate(parser, depth);
    parser->bytes.size += item;
    parser->at += size;
    return CLS_OK;
}

static cls_status parse_value(struct parser *parser, size_t depth) {
    parser->at += strspn(parser->at, BLANKS);
    if (*parser->at != '[')
        return parse_number(parser, depth);
    if (depth >= parser->ndim || depth == CLS_MAX_DIMS)
        return refuse(parser, depth,
                      depth == CLS_MAX_DIMS ? "lists nest at most 8 deep"
                                            : "expected a number, as in the rows before");
    uint64_t count = 0;
    for (parser->at++; *(parser->at += strspn(parser->at, BLANKS)) != ']'; count++) {
        parser->index[depth] = count;
        cls_status status = parse_value(parser, depth + 1);
        if (status)
            return status;
        parser->at += strspn(parser->at, BLANKS);
        if (*parser->at != ',' && *parser->at != ']')
            return refuse(parser, depth, "expected ',' or ']'");
        parser->at += *parser->at == ',';
    }
    if (parser->ndim == SIZE_MAX)
        parser->ndim = depth + 1;
    if (parser->known[depth] && parser->shape[depth] != count) {
        (void)fail(CLS_E_INVALID,
                   "this row has %" PRIu64 " items, and those before it %" PRIu64
                   "; " RAGGED_ADVICE,
                   count, parser->shape[depth]);
        return locate(parser, depth);
    }
    parser->known[depth] = true;
    parser->shape[depth] = count;
    parser->at++;
    return CLS_OK;
}

cls_status literal_parse(const char *text, cls_dtype dtype, struct data *data) {
    struct parser parser = {.text = text, .at = text, .dtype = dtype, .ndim = SIZE_MAX};
    cls_status status = parse_value(&parser, 0);
    if (!status && *(parser.at += strspn(parser.at, BLANKS)))
        status = refuse(&parser, 0,
                        "expected the end; put a list in brackets, as in [1,2] or [[1,2],[3,4]]");
    if (!status)
        status = data_init(data, dtype, parser.ndim, parser.shape);
    if (!status && parser.bytes.size)
        memcpy(data->bytes, parser.bytes.data, parser.bytes.size);
    buffer_release(&parser.bytes);
    return status;
}

static void print_real(FILE *out, cls_dtype dtype, const void *element, bool with_sign) {
    double value = number_load(dtype, element).real;
    char text[40], again[sizeof value];
    struct error ignored;
    snprintf(text, sizeof text, "%s", isnan(value) ? "nan" : "");
    for (int digits = 1; digits <= 17 && !isnan(value); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (!number_store(number_from_real(strtod(text, NULL)), dtype, again, &ignored) &&
            !memcmp(again, element, dtype_size(dtype)))
            break;
    }
    if (strstr(text, "e+") && fabs(value) < 1e16) /* 100, not 1e+02 */
        snprintf(text, sizeof text, "%.0f", value);
    fprintf(out, "%s%s", with_sign && *text != '-' ? "+" : "", text);
}

void literal_print_element(FILE *out, cls_dtype dtype, const void *element) {
    const unsigned char *bytes = element;
    size_t size = dtype_size(dtype);
    switch (dtype_kind(dtype)) {
    case 'f':
        print_real(out, dtype, element, false);
        break;
    case 'c':
        print_real(out, dtype_component(dtype), element, false);
        print_real(out, dtype_component(dtype), bytes + size / 2, true);
        fputc('j', out);
        break;
    case 'i':
        fprintf(out, "%" PRId64, number_load(dtype, element).negative);
        break;
    case 'V':
        for (size_t i = 0; i < size; i++)
            fprintf(out, "%02x", bytes[i]);
        break;
    default:
        fprintf(out, "%" PRIu64, number_load(dtype, element).natural);
    }
}

static const char *print_level(FILE *out, const struct array_type *type, size_t depth,
                               const char *at) {
    if (depth == type->ndim) {
        literal_print_element(out, type->dtype, at);
        return at + dtype_size(type->dtype);
    }
    fputc('[', out);
    for (uint64_t i = 0; i < type->shape[depth]; i++) {
        if (i && depth + 1 == type->ndim)
            fputs(", ", out);
        else if (i)
            fprintf(out, ",\n%*s", (int)depth + 1, "");
        at = print_level(out, type, depth + 1, at);
    }
    fputc(']', out);
    return at;
}

void literal_print(FILE *out, const struct data *data) {
    print_level(out, &data->type, 0, data->bytes);
    fputc('\n', out);
}

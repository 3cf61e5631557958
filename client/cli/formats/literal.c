/* Numbers and nested lists as text, in both directions. */
#include "literal.h"

#include "data.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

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

static cls_status store_real(const char *text, cls_dtype dtype, void *element) {
    struct number number;
    cls_status status = read_number(text, dtype, &number);
    return status ? status : number_store(number, dtype, element, thread_error());
}

static bool is_complex(const char *text) {
    const char *unit = strchr(text, 'j');
    return unit && !strcmp(unit, *text == '(' ? "j)" : "j");
}

/* 1.5+2j or 2j, in parentheses as NumPy writes it or without. */
static cls_status store_complex(const char *text, cls_dtype part, char *element) {
    char *end;
    const char *start = text + (*text == '(');
    double real = strtod(start, &end), imaginary = real;
    const char *last = start;
    if (end != start && (*end == '+' || *end == '-'))
        imaginary = strtod(last = end, &end);
    else
        real = 0;
    if (end == last || *end != 'j')
        return fail(CLS_E_INVALID, "\"%s\" is not a number", text);
    cls_status status = number_store(number_from_real(real), part, element, thread_error());
    return status ? status
                  : number_store(number_from_real(imaginary), part, element + dtype_size(part),
                                 thread_error());
}

cls_status literal_store(const char *text, cls_dtype dtype, void *element) {
    cls_dtype part = dtype_component(dtype);
    if (part != dtype && is_complex(text))
        return store_complex(text, part, element);
    memset(element, 0, dtype_size(dtype));
    return store_real(text, part, element);
}

cls_status dtype_guess_add(struct dtype_guess *guess, const char *text) {
    struct number number = {0};
    double parts[2];
    const char *digits = text + (*text == '-' || *text == '+');
    bool is_bool = !strcasecmp(text, "true") || !strcasecmp(text, "false");
    bool is_hex = !strncasecmp(digits, "0x", 2) && digits[2] &&
                  !digits[2 + strspn(digits + 2, "0123456789abcdefABCDEF")];
    bool is_whole =
        *digits && strcmp(text, "-0") != 0 && (is_hex || !digits[strspn(digits, "0123456789")]);
    if (is_whole && read_number(text, CLS_INT64, &number))
        return fail(CLS_E_TYPE, "%.60s fits no 64-bit integer; --as float64 rounds it", text);
    if (!is_whole && literal_store(text, CLS_COMPLEX128, parts))
        return thread_error()->code;
    guess->has_bool |= is_bool;
    guess->has_whole |= is_whole;
    guess->has_complex |= is_complex(text);
    guess->has_real |= !is_whole && !is_bool;
    guess->has_negative |= number.kind == NUMBER_NEGATIVE;
    guess->needs_uint64 |= number.kind == NUMBER_NATURAL && number.natural > INT64_MAX;
    uint64_t magnitude = number.kind == NUMBER_NEGATIVE ? -number.natural : number.natural;
    guess->needs_integers |= magnitude && magnitude >> __builtin_ctzll(magnitude) >> DBL_MANT_DIG;
    if (guess->needs_integers && (guess->has_real || (guess->needs_uint64 && guess->has_negative)))
        return fail(CLS_E_TYPE,
                    "no dtype holds both %s and the numbers before it exactly; --as float64 rounds "
                    "them",
                    text);
    return CLS_OK;
}

cls_dtype dtype_guess_result(const struct dtype_guess *guess) {
    if (guess->has_complex)
        return CLS_COMPLEX128;
    if (guess->has_real || (guess->needs_uint64 && guess->has_negative))
        return CLS_FLOAT64;
    if (guess->has_whole)
        return guess->needs_uint64 ? CLS_UINT64 : CLS_INT64;
    return guess->has_bool ? CLS_BOOL : CLS_FLOAT64;
}
struct parser {
    const char *text, *at;
    cls_dtype dtype; /* 0 while it is being guessed */
    struct dtype_guess guess;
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
    size_t size = strcspn(parser->at, SPACES ",[]"), item = dtype_size(parser->dtype);
    char *element = buffer_reserve(&parser->bytes, item + 1);
    if (!element)
        return fail_no_memory();
    if (!size)
        return refuse(parser, depth, "expected a number");
    char word[MAX_LITERAL_BYTES];
    if (size >= sizeof word)
        return refuse(parser, depth, "it is too long for a number");
    *(char *)mempcpy(word, parser->at, size) = '\0';
    if (parser->dtype ? literal_store(word, parser->dtype, element)
                      : dtype_guess_add(&parser->guess, word))
        return locate(parser, depth);
    parser->bytes.size += item;
    parser->at += size;
    return CLS_OK;
}

static cls_status parse_value(struct parser *parser, size_t depth) {
    parser->at += strspn(parser->at, SPACES);
    if (*parser->at != '[')
        return parse_number(parser, depth);
    if (depth >= parser->ndim || depth == CLS_MAX_DIMS)
        return refuse(parser, depth,
                      depth == CLS_MAX_DIMS ? "lists nest at most 8 deep"
                                            : "expected a number, as in the rows before");
    uint64_t count = 0;
    for (parser->at++; *(parser->at += strspn(parser->at, SPACES)) != ']'; count++) {
        parser->index[depth] = count;
        cls_status status = parse_value(parser, depth + 1);
        if (status)
            return status;
        parser->at += strspn(parser->at, SPACES);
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
    if (!status && *(parser.at += strspn(parser.at, SPACES)))
        status = refuse(&parser, 0,
                        "expected the end; put a list in brackets, as in [1,2] or [[1,2],[3,4]]");
    if (!status && !dtype)
        status = literal_parse(text, dtype_guess_result(&parser.guess), data);
    else if (!status)
        status = data_init(data, dtype, parser.ndim, parser.shape);
    if (!status && parser.bytes.size)
        memcpy(data->bytes, parser.bytes.data, parser.bytes.size);
    buffer_release(&parser.bytes);
    return status;
}

static void print_real(FILE *out, cls_dtype dtype, const void *element, bool with_sign,
                       bool with_point) {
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
    fprintf(out, "%s%s%s", with_sign && *text != '-' ? "+" : "", text,
            with_point && !strpbrk(text, ".en") ? ".0" : "");
}

void literal_print_element(FILE *out, cls_dtype dtype, const void *element, bool with_point) {
    const unsigned char *bytes = element;
    size_t size = dtype_size(dtype);
    switch (dtype_kind(dtype)) {
    case 'f':
        print_real(out, dtype, element, false, with_point);
        break;
    case 'c':
        print_real(out, dtype_component(dtype), element, false, false);
        print_real(out, dtype_component(dtype), bytes + size / 2, true, false);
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
        literal_print_element(out, type->dtype, at, false);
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

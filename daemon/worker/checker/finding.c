/* Turns an address into an argument and an index, and a headline into a sentence and advice. */
#include "finding.h"

#include "common/base/allocate.h"
#include "common/base/text.h"
#include "daemon/worker/core/session.h"
#include "source.h"

#include <inttypes.h>
#include <search.h>

/* Different findings in one session. */
#define MAX_FINDINGS 1000

struct subject {
    const struct checked_launch *launch;
    const struct fault *fault;
    const char *name;                        /* of the array, or "" */
    const struct checked_argument *argument; /* NULL if it is no parameter */
    size_t element_size;
    struct buffer message;
    const char *advice;
};

static bool says(const struct fault *fault, const char *words) {
    return strstr(fault->headline, words);
}

static void put_name(struct subject *subject) {
    const char *space = subject->fault->space;
    if (*subject->name)
        buffer_printf(&subject->message, "\"%s\"", subject->name);
    else if (*space)
        buffer_printf(&subject->message, "%s memory", space);
    else
        buffer_printf(&subject->message, "an array");
}

/* The fault's place, in the argument's elements. Rounds down, as an index does. */
static int64_t element_index(const struct subject *subject) {
    int64_t offset = subject->fault->offset - (int64_t)subject->argument->start,
            size = (int64_t)subject->element_size;
    return offset / size - (offset % size < 0);
}

static void put_element(struct subject *subject) {
    if (subject->argument)
        buffer_printf(&subject->message, "%s %" PRId64 " of ",
                      subject->element_size ? "element" : "byte",
                      subject->element_size ? element_index(subject) : subject->fault->offset);
    put_name(subject);
}

static void explain_bounds(struct subject *subject) {
    const struct fault *fault = subject->fault;
    struct buffer *message = &subject->message;
    buffer_printf(message, says(fault, "read") ? "reads " : "writes ");
    if (!fault->buffer) {
        buffer_printf(message, "through a null pointer");
        subject->advice = "Pass an array for this pointer, or test it before using it.";
        return;
    }
    uint64_t size = strtoull(strstr(fault->headline, "size ") + 5, NULL, 10);
    if (!subject->argument) {
        buffer_printf(message, "%" PRIu64 " bytes at byte %" PRId64 " of ", size, fault->offset);
        put_name(subject);
        buffer_printf(message, ", which is outside it");
    } else {
        size_t unit = GREATER(subject->element_size, 1);
        if (size > unit)
            buffer_printf(message, "%" PRIu64 " %s, starting at ", size / unit,
                          subject->element_size ? "elements" : "bytes");
        put_element(subject);
        buffer_printf(message, ", which has only %" PRIu64, subject->argument->size / unit);
    }
    if (fault->offset < 0)
        subject->advice = "The index is negative. Treat the first work-items as a special case.";
    else if (!strcmp(fault->space, "local"))
        subject->advice = "Make the local array as large as the work-group, and index it with "
                          "get_local_id, not get_global_id.";
    else
        subject->advice = "Indices run from 0 to the size minus 1. Guard the access, as in "
                          "`if (i < n)`, or make the array and the launch the same size.";
}

static void explain_overrun(struct subject *subject) {
    const char *headline = subject->fault->headline;
    long long index = strtoll(strchr(headline, '(') + 1, NULL, 10),
              size = strtoll(strrchr(headline, '(') + 1, NULL, 10);
    buffer_printf(&subject->message, "uses index %lld in a dimension of ", index);
    put_name(subject);
    buffer_printf(&subject->message, " that has a size of %lld", size);
    subject->advice = "Indices run from 0 to the size minus 1; one past the end of a row lands in "
                      "the next row. Enlarge the array, or fix the index.";
}

static void put_who(struct buffer *out, const struct site *site, cl_uint dims) {
    const uint64_t *id = site->has_item ? site->item : site->group;
    buffer_printf(out, "%s %s", site->has_item ? "work-item" : "work-group", dims > 1 ? "(" : "");
    for (cl_uint i = 0; i < dims; i++)
        buffer_printf(out, "%s%" PRIu64, i ? "," : "", id[i]);
    buffer_printf(out, "%s ", dims > 1 ? ")" : "");
}

static void put_other_line(struct subject *subject) {
    const struct site *sites = subject->fault->sites;
    buffer_printf(&subject->message, "line %" PRIu64, sites[1].line);
    if (strcmp(sites[0].file, sites[1].file) != 0)
        buffer_printf(&subject->message, " of %s", sites[1].file);
}

static void explain_race(struct subject *subject) {
    const struct site *sites = subject->fault->sites;
    struct buffer *message = &subject->message;
    buffer_printf(message, "races with ");
    put_who(message, &sites[1], subject->launch->dims);
    buffer_printf(message, "(");
    put_other_line(subject);
    buffer_printf(message, "): %s ",
                  says(subject->fault, "Write-write") ? "both write"
                                                      : "one reads while the other writes");
    put_element(subject);
    subject->advice =
        memcmp(sites[0].group, sites[1].group, sizeof sites[0].group) != 0
            ? "They are in different work-groups, which no barrier can order. Give each work-item "
              "an element of its own, write to a second array, or use an atomic such as atomic_add."
            : "Work-items run in no fixed order. Give each an element of its own, put a barrier() "
              "between the two accesses, or use an atomic such as atomic_add.";
}

static void explain_divergence(struct subject *subject) {
    const struct fault *fault = subject->fault;
    if (*fault->detail) {
        char *rest;
        unsigned long reached = strtoul(fault->detail + strlen("Only "), &rest, 10);
        buffer_printf(&subject->message, "has only %lu of its %lu work-items reach this barrier",
                      reached, strtoul(rest + strcspn(rest, "0123456789"), NULL, 10));
    } else {
        buffer_printf(&subject->message, "is at this %s, while others of its group are at ",
                      says(fault, "async") ? "copy" : "barrier");
        put_other_line(subject);
    }
    subject->advice =
        "Every work-item of a group must reach the same barrier or group copy, in the "
        "same way. Move it out of the `if` or loop, and do not return before it.";
}

static void explain_uninitialised(struct subject *subject) {
    const struct fault *fault = subject->fault;
    if (says(fault, "value written")) {
        buffer_printf(&subject->message, "stores an uninitialised value in ");
        put_element(subject);
    } else if (says(fault, "Controlflow")) {
        buffer_printf(&subject->message, "branches on an uninitialised value");
    } else {
        buffer_printf(&subject->message, "uses an uninitialised value as an index");
    }
    subject->advice =
        subject->launch->uses_local_memory
            ? "It comes from a variable or a local cell that was never set. Local memory is per "
              "work-group, and starts undefined: a group cannot see what another group wrote."
            : "It comes from a variable that was never set. Variables do not start at zero: give "
              "each a value, as in `float sum = 0`.";
}

static void explain_other(struct subject *subject) {
    const char *headline = subject->fault->headline, *reason = strstr(headline, "): ");
    if (says(subject->fault, "FATAL ERROR")) {
        buffer_printf(&subject->message, "stopped the simulator: %s",
                      reason ? reason + 3 : headline);
        subject->advice = "Oclgrind cannot run this construct, so the rest of the launch is "
                          "unchecked and its results are incomplete. The kernel may be correct.";
        return;
    }
    buffer_printf(&subject->message, "did something undefined: %s", headline);
    subject->advice = says(subject->fault, "ligned")
                          ? "A pointer must be a multiple of its type's size. Use vloadN and "
                            "vstoreN in place of a cast."
                          : "OpenCL leaves the result of this open, so devices differ.";
}

static const struct kind {
    const char *words, *name;
    void (*explain)(struct subject *);
    bool names_array;
} kinds[] = {
    {"FATAL ERROR", "other", explain_other, false},
    {"Invalid read of size", "bounds", explain_bounds, true},
    {"Invalid write of size", "bounds", explain_bounds, true},
    {"exceeds static array size", "overrun", explain_overrun, true},
    {"data race", "race", explain_race, true},
    {"divergence", "divergence", explain_divergence, false},
    {"Uninitialized value written", "uninitialised", explain_uninitialised, true},
    {"ninitialized", "uninitialised", explain_uninitialised, false},
    {"", "other", explain_other, false},
};

static const struct kind *kind_of(const struct fault *fault) {
    const struct kind *kind = kinds;
    while (!says(fault, kind->words))
        kind++;
    return kind;
}

/* 0 if unknown. The ICD's kernels come with no dtypes, so there the type's name has to tell. */
static size_t element_size_of(const struct param *param) {
    static const struct {
        const char *name;
        size_t size;
    } scalars[] = {{"char", 1},  {"short", 2}, {"half", 2},  {"int", 4},
                   {"float", 4}, {"long", 8},  {"double", 8}};
    if (param->kind == PARAM_IMAGE)
        return 0;
    if (param->dtype && param->dtype != CLS_RAW)
        return param_size(param);
    const char *type = param->type + (*param->type == 'u');
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        if (strncmp(type, scalars[i].name, strlen(scalars[i].name)) != 0)
            continue;
        char *end;
        size_t width = strtoul(type + strlen(scalars[i].name), &end, 10);
        if (*end == '*')
            return scalars[i].size * (width == 3 ? 4 : GREATER(width, 1));
    }
    return 0;
}

/* A global address names its buffer. Local ones are numbered in no fixed order, so there the source
 * has to tell. Of two parameters with one buffer, the one that the source names wins. */
static void identify(struct subject *subject) {
    const struct signature *signature = &subject->launch->kernel->signature;
    const struct fault *fault = subject->fault;
    const char *written = subject->name;
    bool is_local = !strcmp(fault->space, "local"),
         is_global = !strcmp(fault->space, "global") || !strcmp(fault->space, "constant");
    for (size_t i = 0; i < signature->count; i++) {
        const struct param *param = &signature->params[i];
        const struct checked_argument *argument = &subject->launch->arguments[i];
        bool named = !strcmp(param->name, written);
        if (is_local ? named && param->kind == PARAM_LOCAL
                     : is_global && argument->buffer && argument->buffer == fault->buffer &&
                           (named || !subject->argument)) {
            subject->name = param->name;
            subject->argument = argument;
            subject->element_size = element_size_of(param);
        }
    }
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(a, b);
}

static bool is_new(const struct checked_launch *launch, const struct fault *fault,
                   const char *source) {
    static void *seen;
    static size_t count;
    const struct site *site = &fault->sites[0];
    struct buffer key = {0};
    buffer_printf(&key, "%s %s:%" PRIu64 ":%" PRIu64 ":%" PRIu64 " %.*s %s",
                  launch->kernel->signature.name, site->file, site->line, site->column,
                  fault->sites[1].line, (int)strcspn(fault->headline, "(0123456789"),
                  fault->headline, source);
    bool fresh = count < MAX_FINDINGS && !tfind(buffer_text(&key), &seen, compare_keys);
    if (fresh)
        allocated(tsearch(allocate_copy(key.data, key.size), &seen, compare_keys));
    count += fresh;
    buffer_release(&key);
    return fresh;
}

static void send_finding(struct session *session, const struct checked_launch *launch,
                         const struct fault *fault, char *source) {
    const struct kind *kind = kind_of(fault);
    const struct site *site = &fault->sites[0];
    char *name = checker_source_name(source, kind->names_array ? site->column : 0);
    struct subject subject = {.launch = launch, .fault = fault, .name = name};
    if (kind->names_array)
        identify(&subject);
    if (site->has_item || site->has_group)
        put_who(&subject.message, site, launch->dims);
    else
        buffer_printf(&subject.message, "the kernel ");
    kind->explain(&subject);
    text_repair(source, strlen(source));
    session_send(session, OP_finding, 0,
                 &(struct msg_finding){.kind = kind->name,
                                       .kernel = launch->kernel->signature.name,
                                       .file = site->file,
                                       .line = site->line,
                                       .column = site->column,
                                       .source = source,
                                       .argument = subject.name,
                                       .message = buffer_text(&subject.message),
                                       .advice = subject.advice,
                                       .item = {site->item, site->has_item ? 3 : 0},
                                       .group = {site->group, site->has_group ? 3 : 0},
                                       .count = fault->count});
    buffer_release(&subject.message);
    free(name);
}

/* Oclgrind takes for uninitialised what was read out of bounds, and at random what was read from an
 * image. In a struct it takes padding, a union's spare bytes and a float3's fourth lane for members
 * that were never set; if a real one is used later, that is reported. */
/* A compare-and-swap loop starts with a plain read, whose value the swap then checks. */
static bool is_swap_loop(const struct checked_launch *launch, const struct fault *fault) {
    bool load_is_first = fault->sites[0].does == DOES_LOAD;
    const struct site *load = &fault->sites[!load_is_first], *swap = &fault->sites[load_is_first];
    return says(fault, "data race") && load->does == DOES_LOAD &&
           swap->does == DOES_COMPARE_AND_SWAP && !strcmp(load->file, swap->file) &&
           checker_source_retries(launch->kernel->handle, load, swap);
}

static bool is_false_alarm(const struct checked_launch *launch, const struct fault *fault) {
    const struct signature *signature = &launch->kernel->signature;
    bool has_image = false;
    for (size_t i = 0; i < signature->count; i++)
        has_image |= signature->params[i].kind == PARAM_IMAGE;
    if (!says(fault, "ninitialized"))
        return is_swap_loop(launch, fault);
    return launch->has_read_outside || has_image || fault->copies_struct;
}

/* An overrun of one dimension may leave the whole array too. */
static bool follows_from(const struct fault *fault, const struct fault *cause) {
    return !strcmp(kind_of(fault)->name, "bounds") && !strcmp(kind_of(cause)->name, "overrun") &&
           fault->sites[0].line == cause->sites[0].line &&
           fault->sites[0].column == cause->sites[0].column;
}

static void consider(struct session *session, const struct checked_launch *launch,
                     const struct fault *fault, const struct fault *all, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (follows_from(fault, &all[i]))
            return;
    char *source = checker_source_line(launch->kernel->handle, &fault->sites[0]);
    if (!is_false_alarm(launch, fault) && is_new(launch, fault, source))
        send_finding(session, launch, fault, source);
    free(source);
}

/* Uninitialised values come last, since another fault, such as a race, is often their cause. */
void checker_send_findings(struct session *session, struct checked_launch *launch) {
    size_t count;
    struct fault *faults = checker_log_take(&count);
    for (size_t i = 0; i < count; i++) {
        launch->has_read_outside |= says(&faults[i], "Invalid read of size");
        if (!says(&faults[i], "ninitialized"))
            consider(session, launch, &faults[i], faults, count);
    }
    for (size_t i = 0; i < count; i++)
        if (says(&faults[i], "ninitialized"))
            consider(session, launch, &faults[i], faults, count);
    free(faults);
}

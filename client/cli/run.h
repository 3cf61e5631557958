/* The parts of `clserve run`. */
#pragma once

#include "data.h"

struct output {
    const char *name;
    const char *file; /* NULL: print it */
};

/* The command line. */
struct run_request {
    const char *file, *kernel;
    char **settings; /* NAME=VALUE */
    size_t setting_count;
    struct output *outputs;
    size_t output_count;
    cls_build_options build;
    cls_range range; /* with `dims` 0 if --global is not given */
    size_t local_dims;
    double timeout;
    bool cast, profile;
};

/* Exits on wrong usage. */
void run_request_parse(struct run_request *request, int argc, char **argv);
void run_request_release(struct run_request *request);

/* One parameter's value. */
struct binding {
    const cls_param *param;
    const char *text;
    struct data data; /* a value; or an array, whose `bytes` are NULL for zeros */
    size_t local;
    cls_array *array;
};

/* Gives each parameter its text. A failure is wrong usage. */
cls_status bindings_match(struct binding *bindings, const cls_kernel *kernel,
                          const struct run_request *request);
/* NULL if no parameter has this name. */
struct binding *bindings_find(struct binding *bindings, size_t count, const char *name,
                              size_t size);
/* Turns the text into data. */
cls_status binding_load(struct binding *binding, bool cast);
bool binding_is_array(const struct binding *binding);
cls_arg binding_arg(const struct binding *binding);

/* Whether the kernel may ask for an id or size in a dimension other than 0. */
bool kernel_may_use_more_dimensions(const struct run_request *request);

/* The parts of `clserve run`. */
#pragma once

#include "client/cli/formats/data.h"

struct output {
    const char *name;
    char *file; /* NULL: print it */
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
    const char **kept; /* --keep */
    size_t kept_count;
    double timeout;
    const char *trace;
    const char *check; /* NULL, or as check_parse_mode gives it */
    bool cast, detach, profile, debug;
};

/* Exits on wrong usage. */
void run_request_parse(struct run_request *request, int argc, char **argv);
void run_request_release(struct run_request *request);

/* One parameter's value. */
struct binding {
    cls_kernel *kernel;
    size_t index;
    const cls_param *param;
    const char *text;
    struct data data; /* a value; or an array, whose `bytes` are NULL for zeros */
    size_t local;
    cls_array *array;
    cls_image *image;
    cls_event *download; /* into `data`, if one is under way */
    bool normalized;
    cls_sampler *sampler;
    cls_sampler_options sampling;
};

/* Gives each parameter its text. A failure is wrong usage. */
cls_status bindings_match(struct binding *bindings, cls_kernel *kernel,
                          const struct run_request *request);
/* NULL if no parameter has this name. */
struct binding *bindings_find(struct binding *bindings, size_t count, const char *name,
                              size_t size);
/* Turns the text into data, or for @NAME into the session's array. */
cls_status binding_load(struct binding *binding, const struct run_request *request,
                        cls_session *session);
bool binding_is_array(const struct binding *binding);
bool binding_is_image_or_sampler(const struct binding *binding);
cls_arg binding_arg(const struct binding *binding);
/* Has the fields of a file's records checked against the kernel's struct. Call once an array is
 * on the device. */
cls_status binding_check_fields(struct binding *binding);
/* Gives records that came from no file the fields of their kept array, or else the kernel's. */
void binding_adopt_fields(struct binding *binding);

/* For images and samplers. `context` and `queue` may be NULL. */
cls_status image_binding_load(struct binding *binding, const struct run_request *request);
cls_status image_binding_upload(struct binding *binding, cls_session *session, cls_context *context,
                                cls_queue *queue);
cls_status image_binding_begin_download(struct binding *binding, cls_queue *queue);

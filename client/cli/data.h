/* Arrays in the command's own memory: reading them from text and files, and writing them out. */
#pragma once

#include "cli.h"
#include "protocol/dtype.h"

/* Zeroed, it holds nothing. */
struct data {
    struct array_type type;
    char *bytes;
    bool column_major;
    bool is_picture; /* it came from a PNG file, so a third dimension is its channels */
    char *fields;    /* a record's `descr` from a .npy file, or NULL */
};

/* Zeros, row-major. */
cls_status data_init(struct data *data, cls_dtype dtype, size_t ndim, const uint64_t *shape);
void data_release(struct data *data);
cls_view data_view(const struct data *data);
/* Converts each element, and refuses one that would wrap, overflow or lose its fraction. */
cls_status data_cast(struct data *data, cls_dtype dtype);
/* "[1, 2]" for the element at this place in memory. */
struct type_text data_position(const struct data *data, uint64_t element);

/* In literal.c. */
/* One number, as an element of a bool, integer or float dtype. */
cls_status literal_store(const char *text, size_t size, cls_dtype dtype, void *element);
/* A number or nested lists of numbers, such as [[1,2],[3,4]]. */
cls_status literal_parse(const char *text, cls_dtype dtype, struct data *data);
/* The fewest digits that read back as the same element. */
void literal_print_element(FILE *out, cls_dtype dtype, const void *element);
/* Row-major data, with each row on a line. */
void literal_print(FILE *out, const struct data *data);

/* In files.c, by the name's extension. Text takes `dtype`; other formats have their own. */
cls_status file_read(const char *path, cls_dtype dtype, struct data *data);
/* Checks, before any work is done, that the format is known and the folder can be written. */
cls_status file_check_writable(const char *path);
/* Row-major data. The file appears whole or not at all. */
cls_status file_write(const char *path, const struct data *data);
bool file_has_known_extension(const char *path);
/* The last two steps for a file of any name, whose contents `write` produces. */
cls_status file_check_replaceable(const char *path);
cls_status file_replace(const char *path,
                        cls_status (*write)(FILE *out, const char *path, const void *argument),
                        const void *argument);

/* In npy.c. */
cls_status npy_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
cls_status npy_write(FILE *out, const char *path, const struct data *data);

/* In table.c. The formats take `path` for the notes that they print. */
/* '.' or ',' as --decimal says; 0 to tell from each table. */
extern char table_decimal_mark;
/* Sets it from the option's value, or exits. */
void table_set_decimal_mark(const char *word);
cls_status table_read(FILE *in, const char *path, cls_dtype dtype, struct data *data);
cls_status table_write(FILE *out, const char *path, const struct data *data);

/* In picture.c. */
cls_status picture_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
cls_status picture_write(FILE *out, const char *path, const struct data *data);
/* Gives a picture four channels: grey is repeated, and a missing alpha is opaque. */
cls_status picture_make_rgba(struct data *data);

/* In progress.c. These wait, with a progress bar if they take long and stderr is a terminal.
 * `queue` may be NULL. */
cls_status data_upload(const struct data *data, cls_array *array, cls_queue *queue,
                       const char *label);
/* Fills `data`, which is zeroed or is released first; only its `fields` stay. */
cls_status data_download(struct data *data, cls_array *array, cls_queue *queue, const char *label);

/* What to do with rows of different lengths. */
#define RAGGED_ADVICE "pad the rows, or pass their values in one array and their offsets in another"

/* Arrays in the command's own memory: reading them from text and files, and writing them out. */
#pragma once

#include "client/cli/support/cli.h"
#include "protocol/array/dtype.h"

#include <limits.h>

#define FILE_FORMATS ".npy, .npz, .csv, .tsv, .txt, .dat, .png, .jpg"
#define MAX_LITERAL_BYTES 512

/* Zeroed, it holds nothing. */
struct data {
    struct array_type type;
    char *bytes;
    bool column_major;
    bool is_picture; /* it came from a picture, so a third dimension is its channels */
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

/* "3x4". Returns the number of sizes, or 0 if the text is anything else. */
size_t shape_parse(const char *text, uint64_t shape[CLS_MAX_DIMS]);

/* In literal.c. */
/* One number, as an element of a dtype that is no record. */
cls_status literal_store(const char *text, cls_dtype dtype, void *element);
/* Finds the dtype that holds some numbers exactly: bool, int64, uint64, float64 or complex128. */
struct dtype_guess {
    bool has_bool, has_whole, has_real, has_complex, has_negative, needs_uint64, needs_integers;
};
cls_status dtype_guess_add(struct dtype_guess *guess, const char *text);
cls_dtype dtype_guess_result(const struct dtype_guess *guess);
/* A number or nested lists of numbers, such as [[1,2],[3,4]]. A `dtype` of 0 is guessed. */
cls_status literal_parse(const char *text, cls_dtype dtype, struct data *data);
/* The fewest digits that read back as the same element. `with_point` writes the float 1 as 1.0. */
void literal_print_element(FILE *out, cls_dtype dtype, const void *element, bool with_point);
/* Row-major data, with each row on a line. */
void literal_print(FILE *out, const struct data *data);

/* In files.c. Text takes `dtype`, or with 0 the one that its numbers need; other formats have their
 * own. Release `data` whether or not this succeeds. */
cls_status file_read(const char *path, cls_dtype dtype, struct data *data);
/* Whether the text names a stream or a file of a known format, and so is no literal. */
bool file_is_named(const char *text);
/* Whether it is "-", the standard input or output. */
bool file_is_standard(const char *path);
bool file_is_archive(const char *path);
/* Checks that the format can be written. */
cls_status file_check_format(const char *path);
/* Checks, before any work is done, the format and that the folder can be written. */
cls_status file_check_writable(const char *path);
/* Row-major data. The file appears whole or not at all. */
cls_status file_write(const char *path, const struct data *data);
/* Whether file_write would replace anything but the same array. */
bool file_holds_other(const char *path, const struct data *data);
/* The last two steps for a file of any name, whose contents `write` produces. */
cls_status file_check_replaceable(const char *path);
cls_status file_replace(const char *path,
                        cls_status (*write)(FILE *out, const char *path, const void *argument),
                        const void *argument);

/* In npy.c. */
cls_status npy_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
cls_status npy_write(FILE *out, const char *path, const struct data *data);

/* In npz.c. */
/* The NAME of FILE.npz:NAME, or NULL. */
const char *npz_member(const char *path);
/* The path without :NAME. */
void npz_archive_path(const char *path, char file[PATH_MAX]);
cls_status npz_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
/* Adds or replaces one array, and keeps the archive's others. */
cls_status npz_write(const char *path, const struct data *data);

/* In jpeg.c. */
cls_status jpeg_read(FILE *in, const char *path, cls_dtype unused, struct data *data);

/* In table_options.c. */
extern struct table_options {
    char decimal_mark; /* '.' or ','; 0 to tell from each table */
    enum { HEADER_UNKNOWN, HEADER_YES, HEADER_NO } header;
    enum { MISSING_REFUSED, MISSING_NAN, MISSING_SKIP } missing;
    size_t skip;
    const char *columns;
    const char *given; /* the name of one option that was */
    bool used;         /* a table has been read */
} table_options;

enum { OPTION_DECIMAL = 900, OPTION_HEADER, OPTION_SKIP, OPTION_COLUMNS, OPTION_MISSING };
/* For a command's list of struct option, and for its usage. */
#define TABLE_OPTIONS                                                                              \
    {"decimal", required_argument, NULL, OPTION_DECIMAL},                                          \
        {"header", required_argument, NULL, OPTION_HEADER},                                        \
        {"skip", required_argument, NULL, OPTION_SKIP},                                            \
        {"columns", required_argument, NULL, OPTION_COLUMNS}, {                                    \
        "missing", required_argument, NULL, OPTION_MISSING                                         \
    }
#define TABLE_USAGE                                                                                \
    "\nFor a table that is ambiguous:\n"                                                           \
    "  --header yes|no       whether its first row names the columns\n"                            \
    "  --skip N              ignore its first N lines\n"                                           \
    "  --columns LIST        read only these, such as 2,4-6 or 2- or x,y\n"                        \
    "  --missing nan|skip    read an empty cell or NA as nan, or skip its row\n"                   \
    "  --decimal point|comma its decimal mark\n"
/* Ignores any other option, and exits for a wrong value. */
void table_options_set(int option, const char *value);
/* Fails if an option would have chosen among cells, and no table was read. */
cls_status table_options_check_used(void);

/* In table.c and table_write.c. The formats take `path` for the notes that they print. */
cls_status table_read(FILE *in, const char *path, cls_dtype dtype, struct data *data);
cls_status table_write(FILE *out, const char *path, const struct data *data);

/* In picture.c. */
cls_status picture_read(FILE *in, const char *path, cls_dtype unused, struct data *data);
cls_status picture_write(FILE *out, const char *path, const struct data *data);
/* Gives a picture four channels: grey is repeated, and a missing alpha is opaque. */
cls_status picture_make_rgba(struct data *data);

/* What to do with rows of different lengths. */
#define RAGGED_ADVICE "pad the rows, or pass their values in one array and their offsets in another"

/* Chooses a file's format by its extension, and writes files whole or not at all. */
#include "data.h"
#include "protocol/bounds.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct format {
    const char *extension;
    cls_status (*read)(FILE *in, const char *path, cls_dtype dtype, struct data *data);
    cls_status (*write)(FILE *out, const char *path, const struct data *data);
} formats[] = {
    {".npy", npy_read, npy_write},         {".csv", table_read, table_write},
    {".tsv", table_read, table_write},     {".txt", table_read, table_write},
    {".png", picture_read, picture_write},
};

/* NULL sets the thread's error. */
static const struct format *format_of(const char *path) {
    const char *dot = strrchr(path, '.');
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (dot && !strcasecmp(dot, formats[i].extension))
            return &formats[i];
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        buffer_printf(&known, " %s", formats[i].extension);
    (void)fail(CLS_E_UNSUPPORTED, "%s: the name must end in one of:%s", path, buffer_text(&known));
    buffer_release(&known);
    return NULL;
}

bool file_has_known_extension(const char *path) {
    return format_of(path);
}

cls_status file_read(const char *path, cls_dtype dtype, struct data *data) {
    const struct format *format = format_of(path);
    if (!format)
        return CLS_E_UNSUPPORTED;
    FILE *in = fopen(path, "rbe");
    if (!in)
        return fail(CLS_E_SYSTEM, "cannot read %s: %s", path, strerror(errno));
    *data = (struct data){0};
    cls_status status = format->read(in, path, dtype, data);
    if (ferror(in))
        status = fail(CLS_E_SYSTEM, "%s", strerror(errno));
    fclose(in);
    return status ? error_prefix(thread_error(), "%s", path) : CLS_OK;
}

static cls_status refuse_write(const char *path) {
    return fail(CLS_E_SYSTEM, "cannot write %s: %s", path, strerror(errno));
}

cls_status file_check_writable(const char *path) {
    return format_of(path) ? file_check_replaceable(path) : CLS_E_UNSUPPORTED;
}

cls_status file_check_replaceable(const char *path) {
    char copy[PATH_MAX];
    struct stat old;
    snprintf(copy, sizeof copy, "%s", path);
    if (!stat(path, &old) && !S_ISREG(old.st_mode))
        return fail(CLS_E_INVALID, "cannot write %s: it is not a plain file", path);
    bool blocked = access(dirname(copy), W_OK | X_OK) || (access(path, W_OK) && errno != ENOENT);
    return blocked ? refuse_write(path) : CLS_OK;
}

static cls_status write_data(FILE *out, const char *path, const void *data) {
    const struct format *format = format_of(path);
    if (!format)
        return CLS_E_UNSUPPORTED;
    return format->write(out, path, data) ? error_prefix(thread_error(), "cannot write %s", path)
                                          : CLS_OK;
}

cls_status file_write(const char *path, const struct data *data) {
    return file_replace(path, write_data, data);
}

cls_status file_replace(const char *path,
                        cls_status (*write)(FILE *out, const char *path, const void *argument),
                        const void *argument) {
    if (file_check_replaceable(path))
        return thread_error()->code;
    /* An existing file keeps its permissions, and a link to it stays a link. */
    char target[PATH_MAX], temporary[PATH_MAX + 16];
    struct stat old;
    bool exists = realpath(path, target) && !stat(target, &old);
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", exists ? target : path);
    mode_t mask = umask(0);
    umask(mask);
    int fd = mkostemp(temporary, O_CLOEXEC);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "wb");
    cls_status status = out ? write(out, path, argument) : refuse_write(path);
    if (!status &&
        (fflush(out) || ferror(out) || fchmod(fd, exists ? old.st_mode & 0777 : 0666 & ~mask) ||
         fsync(fd) || rename(temporary, exists ? target : path)))
        status = refuse_write(path);
    if (status && fd >= 0)
        unlink(temporary);
    if (out)
        fclose(out);
    return status;
}

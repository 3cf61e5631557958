/* NumPy's .npz archives, through libzip. FILE.npz:NAME is one array of an archive. */
#include "npz.h"

#include "common/os/path.h"
#include "data.h"
#include "npy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#define MAX_LISTED_MEMBERS 20

const char *npz_member(const char *path) {
    const char *mark = strcasestr(path, ".npz:");
    return mark && path_name(mark) == mark ? mark + strlen(".npz:") : NULL;
}

void npz_archive_path(const char *path, char file[PATH_MAX]) {
    const char *member = npz_member(path);
    snprintf(file, PATH_MAX, "%.*s", member ? (int)(member - 1 - path) : PATH_MAX - 1, path);
}

static cls_status refuse_archive(int code) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    (void)fail(CLS_E_INVALID, "it is not a whole .npz archive, as numpy.savez writes them: %s",
               zip_error_strerror(&error));
    zip_error_fini(&error);
    return CLS_E_INVALID;
}

static cls_status find_member(zip_t *archive, const char *member, zip_int64_t *index) {
    zip_int64_t count = zip_get_num_entries(archive, 0);
    struct buffer text = {0};
    buffer_printf(&text, "%s.npy", member ? member : "");
    *index = !member && count == 1 ? 0 : zip_name_locate(archive, buffer_text(&text), 0);
    text.size = 0;
    for (zip_int64_t i = 0; *index < 0 && i < count && i < MAX_LISTED_MEMBERS; i++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)i, 0);
        const char *dot = name ? strrchr(name, '.') : NULL;
        if (dot)
            buffer_printf(&text, " %.*s", (int)(dot - name), name);
    }
    if (*index < 0)
        (void)fail(CLS_E_NOT_FOUND, "%s; it has:%s",
                   member ? "it has no array of that name" : "name one array, as in FILE.npz:NAME",
                   text.size ? buffer_text(&text) : " none");
    buffer_release(&text);
    return *index < 0 ? CLS_E_NOT_FOUND : CLS_OK;
}

static size_t read_member(void *member, void *bytes, size_t size) {
    size_t done = 0;
    for (zip_int64_t got = 1; done < size && got > 0; done += (size_t)GREATER(got, 0))
        got = zip_fread(member, (char *)bytes + done, LESSER(size - done, MIB));
    return done;
}

static cls_status read_array(zip_t *archive, zip_int64_t index, struct data *data) {
    zip_file_t *member = zip_fopen_index(archive, (zip_uint64_t)index, 0);
    if (!member)
        return fail(CLS_E_INVALID, "%s", zip_strerror(archive));
    cls_status status =
        npy_read_from((struct npy_input){read_member, member, NPY_UNKNOWN_SIZE}, data);
    if (zip_error_code_zip(zip_file_get_error(member)))
        status = fail(CLS_E_INVALID, "it is damaged: %s", zip_file_strerror(member));
    zip_fclose(member);
    return status;
}

cls_status npz_read(FILE *in, const char *path, cls_dtype unused, struct data *data) {
    int code = 0, fd = dup(fileno(in));
    zip_t *archive = zip_fdopen(fd, 0, &code);
    if (!archive) {
        close(fd);
        return refuse_archive(code);
    }
    zip_int64_t index;
    cls_status status = find_member(archive, npz_member(path), &index);
    if (!status)
        status = read_array(archive, index, data);
    zip_discard(archive);
    return status;
}

/* Takes over the file. */
static bool add_member(zip_t *archive, const char *name, FILE *npy) {
    zip_source_t *source = zip_source_filep(archive, npy, 0, -1);
    if (!source)
        fclose(npy);
    zip_int64_t index =
        source ? zip_file_add(archive, name, source, ZIP_FL_OVERWRITE | ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0)
        zip_source_free(source);
    return index >= 0 && !zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0);
}

/* libzip writes a new file and renames it. */
cls_status npz_write(const char *path, const struct data *data) {
    char file[PATH_MAX], target[PATH_MAX];
    int code = 0;
    npz_archive_path(path, file);
    zip_t *archive = zip_open(realpath(file, target) ? target : file, ZIP_CREATE, &code);
    if (!archive) {
        refuse_archive(code);
        return error_prefix(thread_error(), "cannot add to %s", file);
    }
    struct buffer name = {0};
    buffer_printf(&name, "%s.npy", npz_member(path) ? npz_member(path) : "arr_0");
    FILE *npy = path_open_scratch();
    cls_status status = npy ? npy_write(npy, path, data) : CLS_OK;
    if (!status && (!npy || ferror(npy) || fseek(npy, 0, SEEK_SET)))
        status = fail(CLS_E_SYSTEM, "cannot write %s: %s", file, strerror(errno));
    if (status && npy)
        fclose(npy);
    if (!status && (!add_member(archive, buffer_text(&name), npy) || zip_close(archive)))
        status = fail(CLS_E_SYSTEM, "cannot write %s: %s", file, zip_strerror(archive));
    if (status)
        zip_discard(archive);
    buffer_release(&name);
    return status;
}

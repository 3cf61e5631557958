/* Files, on Windows. */
#include "common/os/files.h"

#include "common/os/path.h"
#include "win32.h"

#include <ctype.h>
#include <fcntl.h>

#define SEPARATORS "/\\"

static bool has_drive(const char *path) {
    return isalpha((unsigned char)path[0]) && path[1] == ':';
}

const char *path_name(const char *path) {
    path += has_drive(path) ? 2 : 0;
    for (const char *separator; (separator = strpbrk(path, SEPARATORS));)
        path = separator + 1;
    return path;
}

bool path_is_absolute(const char *path) {
    return has_drive(path) || strspn(path, SEPARATORS);
}

/* Ends a request that libuv has carried out. */
static bool succeeded(uv_fs_t *request, int result) {
    uv_fs_req_cleanup(request);
    return win32_check_uv(result);
}

/* To look at a pipe would use up a connection to it. */
static bool look_at(const char *path, uv_stat_t *file) {
    uv_fs_t request = {0};
    if (path_is_pipe(path)) {
        *file = (uv_stat_t){.st_mode = S_IFIFO};
        return true;
    }
    int result = uv_fs_stat(NULL, &request, path, NULL);
    *file = request.statbuf;
    return succeeded(&request, result);
}

bool path_exists(const char *path) {
    return look_at(path, &(uv_stat_t){0});
}

bool path_is_plain_file(const char *path) {
    uv_stat_t file;
    return look_at(path, &file) && S_ISREG(file.st_mode);
}

bool path_is_pipe(const char *path) {
    static const char start[] = "\\\\.\\pipe\\";
    return !strncasecmp(path, start, strlen(start));
}

size_t path_size(const char *path) {
    uv_stat_t file;
    return look_at(path, &file) ? file.st_size : 0;
}

/* Some file systems give their files no numbers. */
bool path_is_same_as(const char *path, const char *other) {
    char first[PATH_MAX], second[PATH_MAX];
    return realpath(path, first) && realpath(other, second) && path_names_match(first, second);
}

bool path_names_match(const char *name, const char *other) {
    wchar_t *first = win32_widen(name), *second = win32_widen(other);
    bool match = first && second && CompareStringOrdinal(first, -1, second, -1, TRUE) == CSTR_EQUAL;
    free(first);
    free(second);
    return match;
}

char *realpath(const char *path, char *real) {
    uv_fs_t request = {0};
    int result = uv_fs_realpath(NULL, &request, path, NULL);
    if (!result && snprintf(real, PATH_MAX, "%s", (char *)request.ptr) >= PATH_MAX)
        result = UV_ENAMETOOLONG;
    return succeeded(&request, result) ? real : NULL;
}

/* Takes what libuv has returned for a call that opens. */
static FILE *stream_of(uv_fs_t *request, int fd, const char *mode) {
    if (!succeeded(request, fd))
        return NULL;
    _setmode(fd, _O_BINARY);
    FILE *file = _fdopen(fd, mode);
    if (!file)
        _close(fd);
    return file;
}

/* libuv lets other processes replace or delete a file that is open. */
static FILE *open_file(const char *path, int flags, const char *mode) {
    uv_fs_t request = {0};
    return stream_of(&request, uv_fs_open(NULL, &request, path, flags, 0666, NULL), mode);
}

FILE *windows_fopen(const char *path, const char *mode) {
    bool does_both = strchr(mode, '+');
    int flags = *mode == 'r' ? UV_FS_O_RDONLY : UV_FS_O_WRONLY;
    if (does_both)
        flags = UV_FS_O_RDWR;
    if (*mode != 'r')
        flags |= UV_FS_O_CREAT | (*mode == 'w' ? UV_FS_O_TRUNC : UV_FS_O_APPEND);
    return open_file(path, flags, (char[]){*mode, 'b', does_both ? '+' : '\0', '\0'});
}

bool path_append(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "a");
    if (!file)
        return false;
    DWORD written;
    bool is_written =
        win32_check(WriteFile(uv_get_osfhandle(fileno(file)), bytes, (DWORD)size, &written, NULL));
    return !fclose(file) && is_written;
}

void path_remove(const char *path) {
    uv_fs_t request = {0};
    succeeded(&request, uv_fs_unlink(NULL, &request, path, NULL));
}

/* Only a try shows what the access lists allow. */
bool path_is_replaceable(const char *path) {
    char trial[PATH_MAX + 16];
    snprintf(trial, sizeof trial, "%s.XXXXXX", path);
    FILE *file = path_create_unique(trial);
    if (!file)
        return false;
    fclose(file);
    path_remove(trial);
    if ((file = fopen(path, "r+")))
        fclose(file);
    return file || errno == ENOENT;
}

FILE *path_create_unique(char *path) {
    uv_fs_t request = {0};
    int fd = uv_fs_mkstemp(NULL, &request, path, NULL);
    if (fd >= 0)
        stpcpy(path, request.path);
    return stream_of(&request, fd, "w+b");
}

static bool replace_keeping_permissions(const char *target, const char *path) {
    wchar_t *old = win32_widen(target), *new = win32_widen(path);
    bool is_done = old && new &&win32_check(
                              ReplaceFileW(old, new, NULL, REPLACEFILE_IGNORE_MERGE_ERRORS, 0, 0));
    free(old);
    free(new);
    return is_done;
}

bool path_replace(const char *target, FILE *file, const char *path) {
    bool is_written = !fflush(file) && !ferror(file) && !_commit(fileno(file));
    if (fclose(file) || !is_written)
        return false;
    return path_exists(target) ? replace_keeping_permissions(target, path)
                               : files_rename(path, target);
}

FILE *path_open_scratch(void) {
    char path[PATH_MAX + 16];
    size_t size = PATH_MAX;
    if (!win32_check_uv(uv_os_tmpdir(path, &size)))
        return NULL;
    stpcpy(path + size, "\\clserve.XXXXXX");
    FILE *first = path_create_unique(path);
    if (!first)
        return NULL;
    FILE *file = open_file(path, UV_FS_O_RDWR | UV_FS_O_TEMPORARY | UV_FS_O_SHORT_LIVED, "w+b");
    fclose(first);
    if (!file)
        path_remove(path);
    return file;
}

bool path_of_scratch(FILE *file, char *path, size_t size) {
    wchar_t wide[PATH_MAX] = L"";
    char *narrow = NULL;
    if (win32_check(!!GetFinalPathNameByHandleW(uv_get_osfhandle(fileno(file)), wide, PATH_MAX, 0)))
        narrow = win32_narrow(wide);
    if (!narrow)
        return false;
    snprintf(path, size, "%s", narrow);
    free(narrow);
    return true;
}

bool files_find_own_code(char path[PATH_MAX]) {
    wchar_t wide[PATH_MAX];
    char *own = GetModuleFileNameW(win32_own_module(), wide, PATH_MAX) ? win32_narrow(wide) : NULL;
    bool is_found = own && realpath(own, path);
    free(own);
    return is_found;
}

bool files_make_folder(const char *path) {
    uv_fs_t request = {0};
    return succeeded(&request, uv_fs_mkdir(NULL, &request, path, 0777, NULL));
}

bool files_rename(const char *from, const char *to) {
    uv_fs_t request = {0};
    return succeeded(&request, uv_fs_rename(NULL, &request, from, to, NULL));
}

void files_list(const char *path, struct buffer *found) {
    uv_fs_t request = {0};
    int count = uv_fs_scandir(NULL, &request, path, 0, NULL);
    for (uv_dirent_t item; count > 0 && !uv_fs_scandir_next(&request, &item);) {
        char own[2 * PATH_MAX];
        uv_stat_t file;
        snprintf(own, sizeof own, "%s/%s", path, item.name);
        if (item.type == UV_DIRENT_DIR || !look_at(own, &file))
            continue;
        struct listed_file entry = {file.st_mtim.tv_sec + file.st_mtim.tv_nsec / 1e9, file.st_size};
        snprintf(entry.name, sizeof entry.name, "%.255s", item.name);
        buffer_append(found, &entry, sizeof entry);
    }
    uv_fs_req_cleanup(&request);
}

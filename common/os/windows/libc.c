/* The strings and the environment of libc.h. */
#include "common/os/files.h"
#include "common/os/path.h"
#include "win32.h"

#include <pthread.h>

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size) {
    for (size_t at = 0; at + wanted_size <= size; at++)
        if (!memcmp((const char *)bytes + at, wanted, wanted_size))
            return (char *)bytes + at;
    return NULL;
}

char *stpcpy(char *to, const char *from) {
    return (char *)mempcpy(to, from, strlen(from) + 1) - 1;
}

char *strcasestr(const char *text, const char *wanted) {
    for (; strncasecmp(text, wanted, strlen(wanted)) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *strndup(const char *text, size_t limit) {
    size_t size = strnlen(text, limit);
    char *copy = calloc(size + 1, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

char *strsep(char **rest, const char *separators) {
    char *word = *rest;
    if (word && (*rest = strpbrk(word, separators)))
        *(*rest)++ = '\0';
    return word;
}

/* Returns a copy that lasts. Each distinct text is kept once. */
static char *keep(const char *text) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct kept {
        struct kept *next;
        char text[];
    } * all;
    pthread_mutex_lock(&lock);
    struct kept *found = all;
    while (found && strcmp(found->text, text) != 0)
        found = found->next;
    if (!found && (found = malloc(sizeof *found + strlen(text) + 1))) {
        stpcpy(found->text, text);
        found->next = all;
        all = found;
    }
    pthread_mutex_unlock(&lock);
    return found ? found->text : NULL;
}

char *windows_getenv(const char *name) {
    struct buffer value = {0};
    int result = UV_ENOBUFS;
    for (size_t size = 1; result == UV_ENOBUFS && buffer_reserve(&value, size);)
        result = uv_os_getenv(name, value.data, &size);
    char *kept = result ? NULL : keep(value.data);
    buffer_release(&value);
    return kept;
}

int setenv(const char *name, const char *value, int overwrite) {
    bool stays = !overwrite && getenv(name);
    return stays || win32_check_uv(uv_os_setenv(name, value)) ? 0 : -1;
}

int unsetenv(const char *name) {
    return !getenv(name) || win32_check_uv(uv_os_unsetenv(name)) ? 0 : -1;
}

char *windows_program_name(void) {
    char path[PATH_MAX];
    return uv_exepath(path, &(size_t){sizeof path}) ? NULL : keep(path_name(path));
}

int windows_isatty(int fd) {
    return uv_guess_handle(fd) == UV_TTY;
}

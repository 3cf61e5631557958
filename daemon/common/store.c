/* A user's store of bytes that they have sent. */
#include "store.h"

#include "common/base/macros.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A store leaves `keep_free` bytes, or one of this many parts of a small disk. */
#define DISK_PARTS 5
#define SPARE_FILES 16384
/* Of the 256 subfolders, these are emptied when a write finds the disk or a quota full. */
#define SACRIFICED_FOLDERS 64

struct name {
    char text[sizeof STORE_FOLDER "/00/" + sizeof(struct digest_text)];
};

static struct {
    struct digest key;
    uint64_t size, keep_free;
} store;
static atomic_bool has_hit_limit;

void store_configure(const struct msg_store_setup *setup) {
    if (!setup)
        return;
    store.key = digest_of(setup->key.data, setup->key.size);
    store.size = setup->size;
    store.keep_free = setup->keep_free;
}

bool store_is_on(void) {
    return store.size > 0;
}

static struct name folder_name(unsigned first_byte) {
    struct name name;
    snprintf(name.text, sizeof name.text, STORE_FOLDER "/%02x", first_byte);
    return name;
}

static struct name file_name(const struct digest *digest) {
    struct digest keyed = digest_of((struct digest[]){store.key, *digest}, 2 * sizeof *digest);
    struct name name;
    snprintf(name.text, sizeof name.text, STORE_FOLDER "/%02x/%s", keyed.bytes[0],
             digest_text(&keyed).text);
    return name;
}

static int open_file(const struct name *name, int flags) {
    return open(name->text, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static int create_file(const struct name *name) {
    int fd = open_file(name, O_WRONLY | O_CREAT);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    struct name folder = *name;
    *strrchr(folder.text, '/') = '\0';
    mkdir(STORE_FOLDER, 0700);
    mkdir(folder.text, 0700);
    return open_file(name, O_WRONLY | O_CREAT);
}

int64_t store_room(const char *path, uint64_t keep_free) {
    struct statvfs disk;
    if (statvfs(path, &disk))
        return 0;
    uint64_t size = (uint64_t)disk.f_blocks * disk.f_frsize;
    int64_t room = (int64_t)((uint64_t)disk.f_bavail * disk.f_frsize) -
                   (int64_t)LESSER(keep_free, size / DISK_PARTS);
    bool lacks_files = disk.f_favail < LESSER(SPARE_FILES, disk.f_files / DISK_PARTS);
    return lacks_files ? LESSER(room, 0) : room;
}

/* A quota does not show as a lack of free space. The compiler needs what is left of it more. */
static void give_way(void) {
    if (atomic_exchange(&has_hit_limit, true))
        return;
    for (unsigned i = 0; i < SACRIFICED_FOLDERS; i++) {
        DIR *folder = opendir(folder_name(i).text);
        if (!folder)
            continue;
        for (const struct dirent *entry; (entry = readdir(folder));)
            unlinkat(dirfd(folder), entry->d_name, 0);
        closedir(folder);
    }
}

/* A file is written in place. Writers of one name write the same bytes, and a reader checks them.
 */
void store_put(const void *bytes, size_t size) {
    if (!size || size > store.size || has_hit_limit ||
        store_room(".", store.keep_free) < (int64_t)size)
        return;
    struct digest digest = digest_of(bytes, size);
    struct name name = file_name(&digest);
    int fd = create_file(&name);
    bool is_stored = false;
    if (fd >= 0) {
        errno = ENOSPC; /* what a short write means */
        is_stored = write(fd, bytes, size) == (ssize_t)size && !ftruncate(fd, (off_t)size);
        is_stored &= !close(fd);
    }
    if (is_stored)
        return;
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    unlink(name.text);
    if (is_full)
        give_way();
}

bool store_may_have(const struct digest *digest) {
    return store_is_on() && !access(file_name(digest).text, F_OK);
}

static bool read_checked(int fd, const struct digest *digest, void *bytes, size_t size) {
    if (!size || read(fd, bytes, size) != (ssize_t)size)
        return false;
    struct digest found = digest_of(bytes, size);
    if (memcmp(&found, digest, sizeof found) != 0)
        return false;
    /* Writing a byte again marks the file as used, since the sandbox forbids setting its times. */
    (void)!pwrite(fd, bytes, 1, 0);
    return true;
}

bool store_get(const struct digest *digest, void *bytes, size_t size) {
    struct name name = file_name(digest);
    int fd = store_is_on() ? open_file(&name, O_RDWR) : -1;
    if (fd < 0)
        return false;
    bool is_found = read_checked(fd, digest, bytes, size);
    close(fd);
    return is_found;
}

bool store_load(const struct digest *digest, struct buffer *buffer, size_t limit) {
    struct stat file;
    if (lstat(file_name(digest).text, &file) || (uint64_t)file.st_size > limit)
        return false;
    size_t size = (size_t)file.st_size;
    char *end = buffer_reserve(buffer, size);
    if (!end || !store_get(digest, end, size))
        return false;
    buffer->size += size;
    return true;
}

/* Makes, finds, measures and deletes swap files. */
#include "swap_files.h"

#include "daemon/supervisor/config/paths.h"
#include "daemon/swap/root.h"
#include "worker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAT_BLOCK_BYTES 512

/* -1: nothing outlasts this daemon. */
static int folder = -1;

bool swap_files_are_durable(void) {
    return folder >= 0;
}

static struct path name_of(const struct session *session, uint64_t id) {
    return path_format("%" PRIu64 ".%s", id, session->user->id);
}

static void free_request(uv_fs_t *request) {
    uv_fs_req_cleanup(request);
    free(request);
}

/* To free gigabytes takes seconds, and whoever closes a file last does that. */
static void close_later(uv_loop_t *loop, int *fd) {
    uv_fs_t *request = *fd >= 0 ? malloc(sizeof *request) : NULL;
    if (!request || uv_fs_close(loop, request, *fd, free_request)) {
        free(request);
        descriptor_close(*fd);
    }
    *fd = -1;
}

static void sync_folder_later(uv_loop_t *loop) {
    uv_fs_t *request = malloc(sizeof *request);
    if (request && uv_fs_fsync(loop, request, folder, free_request))
        free(request);
}

static void load(struct supervisor *supervisor, const char *name, saved_session_handler *found) {
    char *user;
    uint64_t id = strtoull(name, &user, 10);
    int fd = id && *user++ == '.' ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    struct kept_message *root = NULL;
    struct error error;
    cls_status status = root_read(fd, &root, &error);
    const struct msg_saved_root *saved = status ? NULL : &root->message.as.saved_root;
    bool is_of_no_use =
        saved ? !saved->is_whole && !saved->about->name.size : status == CLS_E_NOT_FOUND;
    struct session *session = saved && !is_of_no_use ? found(supervisor, id, user, saved) : NULL;
    if (session) {
        session->files.has_name = true;
        swap_files_measure(session);
    } else if (is_of_no_use) {
        unlinkat(folder, name, 0);
    } else if (status) {
        log_line(LEVEL_WARNING, "the saved session %s is left alone: %s", name, error.text);
    }
    message_destroy(root);
    close_later(supervisor->loop, &fd);
}

void swap_files_open_folder(struct supervisor *supervisor, saved_session_handler *found) {
    struct path path = path_format("%s/sessions", paths_state_dir(&supervisor->config).text);
    struct error error;
    if (!paths_make_dir(path.text, 0700, &error))
        folder = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int lock = folder < 0 ? -1 : openat(folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    DIR *entries = lock < 0 || flock(lock, LOCK_EX | LOCK_NB) ? NULL : opendir(path.text);
    if (!entries) {
        log_line(LEVEL_WARNING, "no session will be saved, since %s cannot be used: %s", path.text,
                 errno == EWOULDBLOCK ? "another daemon has it" : strerror(errno));
        descriptor_close(lock);
        descriptor_close(folder);
        folder = -1;
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));)
        load(supervisor, entry->d_name, found);
    closedir(entries);
}

static int open_on_disk(struct session *session) {
    if (folder >= 0) {
        int flags =
            O_RDWR | O_NOFOLLOW | O_CLOEXEC | (session->files.has_name ? 0 : O_CREAT | O_EXCL);
        int fd = openat(folder, name_of(session, session->id).text, flags, 0600);
        if (fd >= 0 && !session->files.has_name)
            sync_folder_later(session->supervisor->loop);
        session->files.has_name |= fd >= 0;
        return fd;
    }
    struct path path =
        path_format("%s/swap-XXXXXX", paths_cache_dir(&session->supervisor->config).text);
    int fd = mkostemp(path.text, O_CLOEXEC);
    if (fd >= 0)
        unlink(path.text);
    return fd;
}

void swap_files_send(struct session *session) {
    struct swap_files *files = &session->files;
    for (size_t tier = 0; tier < TIER_COUNT && !files->were_sent; tier++) {
        if (files->fds[tier] < 0)
            files->fds[tier] = tier == TIER_HOST ? memfd_create("clserve-swap", MFD_CLOEXEC)
                                                 : open_on_disk(session);
        if (files->fds[tier] < 0)
            log_line(LEVEL_WARNING, "session %" PRIu64 ": cannot open a swap file: %s", session->id,
                     strerror(errno));
        else
            worker_send(session->worker, OP_descriptor, &(struct msg_descriptor){tier},
                        files->fds[tier]);
    }
    files->were_sent = true;
    session->worker->may_be_kept = false;
    swap_files_allow_disk(session);
}

void swap_files_measure(struct session *session) {
    struct swap_files *files = &session->files;
    for (size_t tier = 0; tier < TIER_COUNT; tier++) {
        struct stat file = {0};
        if (files->fds[tier] >= 0)
            fstat(files->fds[tier], &file);
        else if (tier == TIER_DISK && files->has_name)
            fstatat(folder, name_of(session, session->id).text, &file, 0);
        files->bytes[tier] = (uint64_t)file.st_blocks * STAT_BLOCK_BYTES;
    }
}

void swap_files_allow_disk(struct session *session) {
    uint64_t limit = session->supervisor->config.swap_disk_bytes_per_user, others = 0;
    SESSIONS_EACH (other, session->supervisor)
        if (other != session && other->user == session->user)
            others += other->files.bytes[TIER_DISK];
    session->worker->report->swap.allowed[TIER_DISK] = limit - LESSER(limit, others);
}

void swap_files_rename(struct session *session, uint64_t old_id) {
    if (session->files.has_name)
        renameat(folder, name_of(session, old_id).text, folder, name_of(session, session->id).text);
}

void swap_files_close(struct session *session) {
    struct swap_files *files = &session->files;
    close_later(session->supervisor->loop, &files->fds[TIER_HOST]);
    if (files->has_name)
        close_later(session->supervisor->loop, &files->fds[TIER_DISK]);
    swap_files_measure(session);
}

void swap_files_delete(struct session *session) {
    struct swap_files *files = &session->files;
    if (files->has_name && files->fds[TIER_DISK] < 0)
        files->fds[TIER_DISK] = open_on_disk(session);
    if (files->has_name) {
        unlinkat(folder, name_of(session, session->id).text, 0);
        sync_folder_later(session->supervisor->loop);
    }
    files->has_name = false;
    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        close_later(session->supervisor->loop, &files->fds[tier]);
}

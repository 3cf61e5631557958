/* Puts sessions to sleep, and wakes them. */
#include "sleep.h"

#include "causes.h"
#include "common/base/text.h"
#include "common/os/clock.h"
#include "endings.h"
#include "named.h"
#include "peer.h"
#include "waiting.h"
#include "worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>

#define RETRY_WAKING SECOND
#define RETRY_SLEEPING (10 * SECOND)
/* How long a client that was connected at a restart goes ahead of a new one. */
#define RESUME_GRACE_MS 10000
/* A client that is told nothing takes a daemon that has gone for one that has crashed. */
#define TELLING (3 * SECOND)

static void set_note(struct session *session, const char *text) {
    snprintf(session->rest.note, sizeof session->rest.note, "%.500s", text);
    text_clean(session->rest.note, strlen(session->rest.note), false);
}

static void move_to(struct session *session, struct list *list) {
    list_remove(&session->node);
    list_append(list, &session->node);
}

static bool client_can_return(const struct session *session) {
    return session->attachment && session->client_state != CLIENT_NONE &&
           (*session->name || session->may_resume || session->restart_only);
}

bool sleep_can_be_saved(const struct session *session) {
    bool has_contents = *session->name && (session->attachment || session->rest.has_checkpoint);
    bool is_checked = session->device && session->device->about.index == CHECKER_DEVICE;
    return swap_files_are_durable() && (has_contents || client_can_return(session)) && !is_checked;
}

field_saved_about sleep_describe(const struct session *session) {
    static struct msg_saved_about about;
    about =
        (struct msg_saved_about){.name = {session->name, strlen(session->name)},
                                 .client = session->client,
                                 .device = session->device->about.index,
                                 .device_name = session->device->about.name,
                                 .low_priority = session->low_priority,
                                 .attachment = client_can_return(session) ? session->attachment : 0,
                                 .is_clearing = session->client_state == CLIENT_CLEARING,
                                 .restart_only = session->restart_only};
    return &about;
}

static struct session *adopt(struct supervisor *supervisor, uint64_t id, const char *user_id,
                             const struct msg_saved_root *root) {
    const struct msg_saved_about *about = root->about;
    struct user *user =
        strlen(user_id) <= MAX_USER_ID ? user_by_id(&supervisor->users, user_id) : NULL;
    struct session *session = user ? session_allocate(supervisor, user, id) : NULL;
    if (!session)
        return NULL;
    struct rest *rest = &session->rest;
    if (about->name.size)
        memcpy(session->name, about->name.data, LESSER(about->name.size, MAX_SESSION_NAME));
    snprintf(session->client, sizeof session->client, "%s", about->client);
    snprintf(rest->device_name, sizeof rest->device_name, "%s", about->device_name);
    rest->device_index = about->device;
    rest->phase = PHASE_ASLEEP;
    rest->has_checkpoint = *session->name;
    rest->is_whole = root->is_whole && about->attachment;
    rest->has_work = rest->is_whole && root->has_work && *session->name;
    rest->is_saved = true;
    rest->away[TIER_DISK] = root->bytes;
    session->low_priority = about->low_priority;
    session->idle_since = session->since;
    if (rest->is_whole) {
        session->attachment = about->attachment;
        session->client_state = about->is_clearing ? CLIENT_CLEARING : CLIENT_ATTACHED;
        session->restart_only = about->restart_only;
        session->may_resume = !*session->name;
        session->link_was_lost = session->may_resume || root->has_client;
        session->resumable_until = root->has_client ? session->since + RESUME_GRACE_MS : 0;
    }
    list_append(&supervisor->sessions.sleeping, &session->node);
    log_line(LEVEL_INFO, "session %" PRIu64 ": found saved, of %s", id, user->name);
    return session;
}

void sleep_load(struct supervisor *supervisor) {
    swap_files_open_folder(supervisor, adopt);
}

/* Of several devices with its name, it keeps its own index if it can. */
const struct device *sleep_find_device(struct session *session, struct error *error) {
    const struct devices *devices = &session->supervisor->devices;
    const struct rest *rest = &session->rest;
    const struct device *found = session->device;
    for (size_t i = 0; i < devices->count && !session->device; i++)
        if (!strncmp(devices->items[i].about.name, rest->device_name,
                     sizeof rest->device_name - 1) &&
            (!found || i == rest->device_index))
            found = &devices->items[i];
    if (!found)
        error_format(error, CLS_E_NO_DEVICE, 0,
                     "the session was saved on %s, which this daemon does not have; see `clserve "
                     "doctor`, or delete the session with `clserve end`",
                     rest->device_name);
    return session->device = found;
}

static void open_pocket(struct session *session) {
    int ends[2];
    if (socket_pair(ends))
        return;
    worker_send(session->worker, OP_descriptor, &(struct msg_descriptor){DESCRIPTOR_POCKET},
                ends[1]);
    descriptor_close(ends[1]);
    session->rest.pocket = ends[0];
}

void sleep_order(struct session *session, enum suspend_step step) {
    struct rest *rest = &session->rest;
    swap_files_send(session);
    if (step == SUSPEND_SLEEP || step == SUSPEND_SLEEP_IF_IDLE) {
        open_pocket(session);
        if (rest->pocket < 0)
            return;
    }
    rest->phase = PHASE_SUSPENDING;
    if (step != SUSPEND_CUT)
        rest->step = step;
    worker_send(session->worker, OP_suspend, &(struct msg_suspend){step, sleep_describe(session)},
                -1);
}

bool sleep_at_once(struct session *session) {
    const struct rest *rest = &session->rest;
    if (rest->phase == PHASE_AWAKE && clock_now() < rest->retry_at)
        return false;
    if (rest->phase == PHASE_AWAKE)
        session->supervisor->hooks->sleep_by_force(session);
    return true;
}

static void close_descriptors(struct rest *rest) {
    descriptor_close(rest->pocket);
    descriptor_close(rest->client);
    rest->pocket = rest->client = -1;
}

static bool is_served(const struct session *session) {
    return session->peer && session->peer->state == PEER_SERVED;
}

/* What came while the worker could not take it. */
static void carry_on(struct session *session) {
    session->rest.phase = PHASE_AWAKE;
    session->rest.cut_at = 0;
    close_descriptors(&session->rest);
    if (session->peer && !is_served(session))
        session_hand_over(session);
    named_advance(session->supervisor);
}

void sleep_wake(struct session *session) {
    struct sessions *sessions = &session->supervisor->sessions;
    struct error error;
    if (session->rest.phase != PHASE_ASLEEP)
        return;
    if (!sleep_find_device(session, &error)) {
        set_note(session, error.text);
        if (session->peer)
            peer_dismiss(session->peer, &error);
        return;
    }
    if (is_served(session))
        peer_await_request(session->peer, false);
    session->rest.phase = PHASE_WAKING;
    session->rest.active_at = clock_now();
    session->ticket = (struct ticket){.applicant = &session->user->admission,
                                      .device = session->device->about.index};
    session->told_position = 0;
    move_to(session, &sessions->waiting);
    list_append(&sessions->admission.tickets, &session->ticket.node);
    admission_run(session->supervisor);
}

void sleep_save(struct session *session) {
    if (is_served(session))
        peer_await_request(session->peer, false);
    session->rest.phase = PHASE_WAKING;
    session_admit(session, true);
}

void sleep_again(struct session *session) {
    list_remove(&session->ticket.node);
    move_to(session, &session->supervisor->sessions.sleeping);
    session->rest.phase = PHASE_ASLEEP;
    session->supervisor->hooks->plan_room(session->supervisor, false);
}

void sleep_restore(struct session *session) {
    struct rest *rest = &session->rest;
    const struct peer *peer = session->peer;
    bool resumes = peer && !is_served(session) && peer->hello->message.as.hello.session;
    int client = is_served(session) ? peer->socket.stream.fd : rest->client;
    const struct msg_ending *ending = endings_find(session->user, session->name);
    bool has_purpose =
        peer || (rest->is_whole && (rest->has_work || session->worker->without_driver));
    if (!has_purpose) { /* its client has gone meanwhile, and must find it as it was */
        worker_kill(session->worker, NULL);
        return;
    }
    session->usage.held_time += clock_now() - rest->active_at;
    swap_files_send(session);
    if (session->worker->without_driver)
        worker_send(session->worker, OP_suspend,
                    &(struct msg_suspend){SUSPEND_SAVE, sleep_describe(session)}, -1);
    if (rest->pocket >= 0)
        worker_send(session->worker, OP_descriptor, &(struct msg_descriptor){DESCRIPTOR_POCKET},
                    rest->pocket);
    if (client >= 0 && !resumes)
        worker_send(session->worker, OP_descriptor, &(struct msg_descriptor){DESCRIPTOR_CLIENT},
                    client);
    worker_send(session->worker, OP_restore,
                &(struct msg_restore){rest->has_manifest ? &rest->manifest : NULL, rest->is_whole,
                                      resumes, ending ? ending->text : "its worker was ended",
                                      sleep_describe(session)},
                -1);
    if (resumes)
        session_hand_over(session);
}

static void on_restored(struct session *session) {
    struct rest *rest = &session->rest;
    log_line(LEVEL_INFO, "session %" PRIu64 ": awake, worker %d", session->id,
             session->worker->child.process.pid);
    rest->has_manifest = rest->is_whole = rest->has_work = false;
    rest->note[0] = '\0';
    rest->active_at = clock_now();
    if (session->restart_only && is_served(session))
        session->may_resume = false;
    if (session->worker->without_driver) {
        rest->phase = PHASE_SUSPENDING;
        rest->step = SUSPEND_SAVE;
    } else {
        carry_on(session);
    }
}

static void on_refusal(struct session *session, const char *reason) {
    struct rest *rest = &session->rest;
    if (rest->step > SUSPEND_SLEEP)
        return;
    if (*reason) {
        set_note(session, reason);
        log_line(LEVEL_INFO, "session %" PRIu64 ": cannot sleep: %s", session->id, rest->note);
    }
    rest->retry_at = clock_now() + (*reason ? RETRY_SLEEPING : 0);
    if (!*reason)
        rest->active_at = clock_now();
    carry_on(session);
}

static void on_checkpoint(struct session *session, const char *problem) {
    set_note(session, problem);
    session->rest.has_checkpoint |= !*problem && *session->name;
    if (*problem)
        log_line(LEVEL_WARNING, "session %" PRIu64 ": %s", session->id, session->rest.note);
    else if (swap_files_are_durable())
        log_line(LEVEL_INFO, "session %" PRIu64 ": what it keeps is on disk", session->id);
}

void sleep_hear(struct session *session, const struct message *message) {
    struct rest *rest = &session->rest;
    if (message->op == OP_suspended && rest->phase == PHASE_SUSPENDING) {
        const struct msg_suspended *report = &message->as.suspended;
        rest->has_reported = rest->is_whole = true;
        rest->has_work = report->has_work;
        if ((rest->has_manifest = report->manifest))
            rest->manifest = *report->manifest;
    } else if (message->op == OP_not_suspended && rest->phase == PHASE_SUSPENDING) {
        on_refusal(session, message->as.not_suspended.reason);
    } else if (message->op == OP_restored && rest->phase == PHASE_WAKING) {
        on_restored(session);
    } else if (message->op == OP_checkpoint) {
        on_checkpoint(session, message->as.checkpoint.problem);
    }
}

/* Leaves it in the list of sleepers. */
static void part_with_worker(struct session *session) {
    struct rest *rest = &session->rest;
    const struct report *report = session->worker->report;
    rest->past.computed += report->computed;
    rest->past.swap_time += report->swap.time;
    rest->past.written += report->swap.written;
    rest->past.read += report->swap.read;
    rest->has_reported = session->files.were_sent = false;
    rest->cut_at = rest->activity_seen = 0;
    session_leave_device(session);
    sleep_again(session);
    swap_files_measure(session);
}

static void fall_asleep(struct session *session) {
    struct rest *rest = &session->rest;
    const struct swap_report *report = &session->worker->report->swap;
    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        rest->away[tier] = report->away[tier];
    rest->is_saved = report->is_saved;
    rest->past.sleeps++;
    rest->note[0] = '\0';
    part_with_worker(session);
    log_line(LEVEL_INFO, "session %" PRIu64 ": %s", session->id,
             rest->has_manifest ? "asleep" : "saved");
    if (!rest->has_manifest) {
        close_descriptors(rest);
        swap_files_close(session);
        if (session->peer)
            peer_dismiss(session->peer, NULL);
    } else if (is_served(session)) {
        if (*session->name)
            rest->client = fcntl(session->peer->socket.stream.fd, F_DUPFD_CLOEXEC, 0);
        peer_await_request(session->peer, true);
    }
    named_advance(session->supervisor);
}

void sleep_put_off(struct session *session, const struct error *cause) {
    sleep_again(session);
    session->rest.retry_at = clock_now() + RETRY_WAKING;
    session->rest.has_work |= is_served(session);
    if (strcmp(session->rest.note, cause->text) != 0)
        log_line(LEVEL_WARNING, "session %" PRIu64 ": cannot wake yet: %s", session->id,
                 cause->text);
    set_note(session, cause->text);
    bool is_new_client =
        session->peer && !is_served(session) && !session->peer->hello->message.as.hello.session;
    if (is_new_client)
        peer_dismiss(session->peer, cause);
}

/* Nothing was touched, so the next worker can try again. A client that was resuming tries too. */
static void put_off_waking(struct session *session, const struct error *cause) {
    bool was_resuming = is_served(session) && session->worker->ready;
    part_with_worker(session);
    if (was_resuming)
        peer_cut_off(session->peer);
    else if (cause)
        sleep_put_off(session, cause);
}

/* It gets a new number, so that its last client learns the cause, and its next one does not. */
static void fall_back(struct session *session, const struct error *cause) {
    struct rest *rest = &session->rest;
    struct peer *peer = session->peer;
    uint64_t old_id = session->id;
    struct error lost;
    bool is_checkpoint_at_fault = rest->phase == PHASE_WAKING && !rest->is_whole;
    error_format(&lost, CLS_E_DISCONNECTED, 0, "its worker exited");
    cause = cause ? cause : &lost;
    log_line(LEVEL_WARNING, "session %" PRIu64 ": has only what it had saved: %s", old_id,
             cause->text);
    causes_record(session, cause);
    if (!is_checkpoint_at_fault)
        endings_close(session->user, session->name, cause, true);
    if (session->worker)
        part_with_worker(session);
    else
        sleep_again(session);
    session->id = session_next_id(session->supervisor);
    swap_files_rename(session, old_id);
    swap_files_close(session);
    close_descriptors(rest);
    rest->has_manifest = rest->is_whole = rest->has_work = false;
    rest->away[TIER_HOST] = 0;
    rest->away[TIER_DISK] = session->files.bytes[TIER_DISK];
    set_note(session, is_checkpoint_at_fault ? cause->text : "");
    session->attachment = session->attempt = session->resumable_until = 0;
    session->client_state = CLIENT_NONE;
    session->link_was_lost = false;
    session->idle_since = uv_now(session->supervisor->loop);
    bool is_new_client = peer && !is_served(session) && !peer->hello->message.as.hello.session;
    if (peer && (!is_new_client || is_checkpoint_at_fault)) {
        session->peer = NULL;
        peer->session = NULL;
        peer_dismiss(peer, cause);
    }
    named_advance(session->supervisor);
}

void sleep_fall_back(struct session *session, const struct error *cause) {
    if (!session->worker) {
        fall_back(session, cause);
        return;
    }
    causes_record(session, cause);
    worker_kill(session->worker, cause);
}

bool sleep_outlive_worker(struct session *session, const struct error *cause) {
    const struct rest *rest = &session->rest;
    bool is_untouched =
        rest->phase == PHASE_WAKING && (!session->worker->ready || !cause ||
                                        (cause->code == CLS_E_DISCONNECTED && !rest->has_manifest));
    if (session->is_discarded)
        return false;
    if (rest->has_reported)
        fall_asleep(session);
    else if (is_untouched)
        put_off_waking(session, cause);
    else if (rest->has_checkpoint)
        fall_back(session, cause);
    else
        return false;
    return true;
}

void sleep_lose_client(struct session *session) {
    struct rest *rest = &session->rest;
    char byte;
    if (rest->client >= 0 && recv(rest->client, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0) {
        rest->has_work = true;
        return;
    }
    descriptor_close(rest->client);
    rest->client = -1;
    /* A client that went without leaving may have changed what the session keeps. */
    rest->has_work |= *session->name && rest->has_manifest && !rest->is_saved;
}

void sleep_expect_return(struct session *session) {
    if (!session->rest.was_told)
        session->rest.must_be_told_by = clock_now() + TELLING;
}

void sleep_release(struct session *session) {
    close_descriptors(&session->rest);
    swap_files_delete(session);
}

/* Resumes recordings. */
#include "reconnect.h"

#include "daemon/supervisor/sessions/resumption.h"

void reconnect_allow(struct job_helper *helper, struct msg_job_setup *setup) {
    if (helper->task != TASK_RECORD || !resumption_is_wanted(helper->peer))
        return;
    setup->attachment = helper->attachment = resumption_first_attachment();
    setup->forwarded = resumption_is_forwarded(helper->peer);
    setup->resume_ms = milliseconds(jobs.supervisor->config.resume_seconds);
}

static void on_waited_enough(uv_timer_t *timer) {
    child_kill(timer->data);
}

void reconnect_lose_peer(struct job_helper *helper) {
    const struct peer *peer = helper->peer;
    bool may_come_back = helper->attachment && peer->state == PEER_CLOSED;
    uint64_t wait_ms = may_come_back ? resumption_wait_ms(peer) : 0;
    helper->peer = NULL;
    helper->child.timer.data = &helper->child;
    if (wait_ms)
        uv_timer_start(&helper->child.timer, on_waited_enough, wait_ms, 0);
    else
        child_kill(&helper->child);
}

static void hand_over(struct job_helper *helper) {
    if (!helper->awaits_peer || !helper->has_new_peer || !helper->peer)
        return;
    helper->awaits_peer = helper->has_new_peer = false;
    struct msg_attach attach = {.received = helper->peer->hello->message.as.hello.received};
    child_send(&helper->child, OP_attach, &attach, helper->peer->socket.stream.fd);
    log_line(LEVEL_INFO, "a recording of %s: resumed", helper->user->name);
}

void reconnect_await(struct job_helper *helper) {
    helper->awaits_peer = true;
    hand_over(helper);
}

static struct job_helper *find(const struct peer *peer) {
    const struct msg_hello *hello = &peer->hello->message.as.hello;
    LIST_EACH (struct job_helper, helper, &jobs.helpers, node)
        if (helper->attachment && helper->attachment == hello->attachment &&
            helper->user == peer->user && helper->attempt < hello->attempt && !helper->child.killed)
            return helper;
    return NULL;
}

void reconnect_request(struct peer *peer) {
    struct job_helper *helper = find(peer);
    struct error error;
    if (!helper) {
        error_format(&error, CLS_E_DISCONNECTED, 0,
                     "the daemon no longer has the job that was being recorded");
        peer_dismiss(peer, &error);
        return;
    }
    if (helper->peer)
        peer_cut_off(helper->peer);
    uv_timer_stop(&helper->child.timer);
    helper->attempt = peer->hello->message.as.hello.attempt;
    helper->peer = peer;
    helper->has_new_peer = true;
    peer_tell_waiting(peer, 0, NULL); /* the helper may be busy for a while */
    peer_set_state(peer, PEER_SERVED);
    hand_over(helper);
}

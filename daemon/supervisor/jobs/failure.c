/* Tells a job's own failure, which is final, from trouble that will pass. */
#include "failure.h"

#include "daemon/supervisor/sessions/cache.h"
#include "job.h"
#include "queries.h"

enum verdict { VERDICT_FINAL, VERDICT_INTERRUPTED, VERDICT_POSTPONED };

static enum verdict judge(struct job *job, const struct msg_job_failing *failing) {
    cls_status code = status_parse(failing->code);
    enum blame blame = session_blame(jobs.supervisor, job->user, failing->session, code);
    if (code == CLS_E_CANCELLED)
        return VERDICT_FINAL;
    if (failing->early || blame == BLAME_OTHERS)
        return VERDICT_POSTPONED;
    if (code == CLS_E_DISCONNECTED || blame == BLAME_UNKNOWN)
        return VERDICT_INTERRUPTED;
    /* Compilers fail in many ways when they cannot write. */
    if (code != CLS_E_TIMEOUT && cache_disk_is_full(&jobs.supervisor->config))
        return VERDICT_POSTPONED;
    /* A private daemon has other options than the one that took the job in. */
    job->is_shelved = jobs.supervisor->is_private && !job->is_new && !job_is_awaited(job);
    return job->is_shelved ? VERDICT_POSTPONED : VERDICT_FINAL;
}

bool job_failure_is_final(struct job *job, const struct msg_job_failing *failing) {
    enum verdict verdict = judge(job, failing);
    if (verdict == VERDICT_FINAL)
        return true;
    if (verdict == VERDICT_POSTPONED && !job->action)
        job->stop = STOP_POSTPONED;
    job_delay(job, failing->message);
    return false;
}

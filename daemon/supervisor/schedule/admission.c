/* Users take turns. */
#include "admission.h"

#include "common/base/macros.h"

bool admission_has_room(const struct admission *admission, const struct ticket *ticket,
                        struct admission_limits limits) {
    return ticket->applicant->sessions < limits.per_user &&
           admission->on_device[ticket->device] < limits.per_device;
}

static bool goes_before(const struct applicant *one, const struct applicant *other) {
    if (one->sessions != other->sessions)
        return one->sessions < other->sessions;
    return one->last_turn < other->last_turn;
}

struct ticket *admission_take(struct admission *admission, struct admission_limits limits) {
    struct ticket *best = NULL;
    LIST_EACH (struct ticket, ticket, &admission->tickets, node) {
        if (ticket->applicant->freeing || !admission_has_room(admission, ticket, limits))
            continue;
        if (best && !goes_before(ticket->applicant, best->applicant))
            continue;
        if (!limits.has_worker || limits.has_worker(ticket))
            best = ticket;
    }
    if (best) {
        list_remove(&best->node);
        best->applicant->last_turn = ++admission->turns;
    }
    return best;
}

/* A session that is its user's nth waits for up to n of each other user's. */
void admission_number(struct admission *admission) {
    struct list applicants = {0};
    LIST_EACH (struct ticket, ticket, &admission->tickets, node)
        if (!ticket->applicant->waiting++)
            list_append(&applicants, &ticket->applicant->node);
    LIST_EACH (struct ticket, ticket, &admission->tickets, node) {
        size_t nth = ++ticket->applicant->counted;
        ticket->position = 0;
        LIST_EACH (struct applicant, other, &applicants, node)
            ticket->position += LESSER(other->waiting, other->counted < nth ? nth - 1 : nth);
    }
    LIST_EACH (struct applicant, applicant, &applicants, node) {
        applicant->waiting = applicant->counted = 0;
        list_remove(&applicant->node);
    }
}

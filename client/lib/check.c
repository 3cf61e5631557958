/* Ends a check with its verdict. */
#include "client/core/core.h"
#include "protocol/wire/checker.h"

cls_status cls_check_finish(cls_session *session) {
    cls_status status = cls_finish(session, NULL);
    if (status)
        return status;
    if (cls_session_device(session)->index != CHECKER_DEVICE)
        return fail(CLS_E_INVALID, "this session is on a device, not on the checker; connect with "
                                   "CLS_CONNECT_CHECK");
    size_t count = cls_check_count(session);
    if (!count)
        return CLS_OK;
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s", cls_check_finding(session, i)->text);
    (void)fail(CLS_E_CHECK, "the checker found %zu fault%s", count, count == 1 ? "" : "s");
    thread_error_append((struct bytes){text.data, text.size});
    buffer_release(&text);
    return CLS_E_CHECK;
}

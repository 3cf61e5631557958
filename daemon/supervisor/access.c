/* Who a peer is, and whether it may come in. */
#include "access.h"

#include <sys/socket.h>
#include <unistd.h>

static cls_status identify_account(struct peer *peer, struct error *error) {
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (getsockopt(peer->socket.stream.fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size))
        return error_set(error, CLS_E_DENIED, "the daemon cannot tell who you are");
    if (credentials.uid && credentials.uid != geteuid())
        return error_set(error, CLS_E_DENIED, "this daemon serves only the user who started it");
    peer->uid = credentials.uid;
    peer->user = user_by_uid(peer->supervisor, credentials.uid);
    return CLS_OK;
}

cls_status access_identify(struct peer *peer, const struct msg_hello *hello, struct error *error) {
    struct supervisor *supervisor = peer->supervisor;
    if (peer->local ? identify_account(peer, error)
                    : token_check(&supervisor->config, hello->token, &peer->proof, error))
        return error->code;
    if (!peer->local)
        peer->user = user_by_name(supervisor, peer->proof.name);
    return peer->user ? CLS_OK : error_no_memory(error);
}

cls_status access_recheck(const struct peer *peer, struct error *error) {
    if (!peer->local && token_is_revoked(&peer->supervisor->config, &peer->proof))
        return error_set(error, CLS_E_DENIED, "the token of %s has been revoked", peer->proof.name);
    return CLS_OK;
}

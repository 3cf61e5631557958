/* URLs. */
#include "fuzz.h"
#include "protocol/transport/url.h"

#define ENDS(field) (memchr(field, '\0', sizeof(field)) != NULL)

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = as_text((struct bytes){bytes, size});
    struct url url;
    struct error error;
    cls_status status = url_parse(text, &url, &error);
    free(text);
    REQUIRE(!status || status == CLS_E_ADDRESS);
    if (status)
        return 0;
    REQUIRE(ENDS(url.path.sun_path) && ENDS(url.user) && ENDS(url.host) && ENDS(url.port));
    REQUIRE(url.scheme == URL_UNIX ? *url.path.sun_path : *url.host);
    REQUIRE(!url.port[strspn(url.port, "0123456789")] && strtoul(url.port, NULL, 10) < 65536);
    /* ssh would read these as options. */
    REQUIRE(url.scheme != URL_SSH || (*url.host != '-' && *url.user != '-'));
    return 0;
}

/* What Linux's and macOS's C libraries have in common. */
#include "common/os/system.h"

#include <locale.h>
#include <stdlib.h>

/* macOS's is the last. */
const char *const system_ca_files[] = {"/etc/ssl/certs/ca-certificates.crt",
                                       "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                       "/etc/ssl/cert.pem", NULL};

void system_visit_cas(void (*take)(const unsigned char *der, size_t size, void *argument),
                      void *argument) {}

double system_parse_real(const char *text, char **end) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), before = uselocale(plain);
    double value = strtod(text, end);
    uselocale(before);
    if (plain)
        freelocale(plain);
    return value;
}

void system_free_aligned(void *memory) {
    free(memory);
}

/* Certificates, memory and numbers, on Windows. */
#include "common/os/system.h"

#include "common/os/shared_memory.h"
#include "win32.h"

#include <locale.h>
#include <wincrypt.h>

#define MAX_USES_BYTES 8192
#define EVERY_USE (-1)

const char *const system_ca_files[] = {NULL};

/* The store says what each root is trusted for. */
static bool is_for_servers(const CERT_CONTEXT *root) {
    char *uses[MAX_USES_BYTES / sizeof(char *)];
    int count;
    if (!CertGetValidUsages(1, &root, &count, uses, &(DWORD){sizeof uses}))
        return false;
    for (int i = 0; i < count; i++)
        if (!strcmp(uses[i], szOID_PKIX_KP_SERVER_AUTH))
            return true;
    return count == EVERY_USE;
}

static bool is_in(HCERTSTORE store, const CERT_CONTEXT *certificate) {
    const CERT_CONTEXT *found = CertFindCertificateInStore(store, X509_ASN_ENCODING, 0,
                                                           CERT_FIND_EXISTING, certificate, NULL);
    CertFreeCertificateContext(found);
    return found;
}

/* The user's store includes the machine's. */
void system_visit_cas(void (*take)(const unsigned char *der, size_t size, void *argument),
                      void *argument) {
    HCERTSTORE roots = CertOpenSystemStoreW(0, L"ROOT");
    HCERTSTORE distrusted = CertOpenSystemStoreW(0, L"Disallowed");
    for (const CERT_CONTEXT *root = NULL;
         roots && (root = CertEnumCertificatesInStore(roots, root));)
        if (is_for_servers(root) && !(distrusted && is_in(distrusted, root)))
            take(root->pbCertEncoded, root->cbCertEncoded, argument);
    CertCloseStore(roots, 0);
    CertCloseStore(distrusted, 0);
}

double system_parse_real(const char *text, char **end) {
    _locale_t plain = _create_locale(LC_ALL, "C");
    double value = _strtod_l(text, end, plain);
    _free_locale(plain);
    return value;
}

void system_free_aligned(void *memory) {
    _aligned_free(memory);
}

/* Pages always count against the system's limit, and take no memory until they are touched. */
void *pages_map(size_t size, bool lazily) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void pages_unmap(void *memory, size_t size) {
    if (memory)
        VirtualFree(memory, 0, MEM_RELEASE);
}

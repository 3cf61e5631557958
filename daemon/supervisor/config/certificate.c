/* Makes and checks the certificate for tls://. */
#include "certificate.h"

#include <errno.h>
#include <openssl/pem.h>
#include <string.h>
#include <unistd.h>

struct certificate certificate_files(const struct config *config) {
    const char *chain = config->tls_certificate;
    if (*chain)
        return (struct certificate){path_format("%s", chain),
                                    path_format("%s", *config->tls_key ? config->tls_key : chain)};
    struct path both = path_format("%s/tls.pem", paths_state_dir(config).text);
    return (struct certificate){both, both, true};
}

/* Clients know it by its key, so its name does not matter and it never expires. */
static bool write_new(BIO *out) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *made = X509_new();
    bool good = key && made && X509_set_version(made, X509_VERSION_3) &&
                ASN1_INTEGER_set(X509_get_serialNumber(made), 1) &&
                X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                           (const unsigned char *)"clserved", -1, -1, 0) &&
                X509_set_issuer_name(made, X509_get_subject_name(made)) &&
                X509_gmtime_adj(X509_getm_notBefore(made), 0) &&
                ASN1_TIME_set_string(X509_getm_notAfter(made), "99991231235959Z") &&
                X509_set_pubkey(made, key) && X509_sign(made, key, EVP_sha256()) &&
                PEM_write_bio_X509(out, made) &&
                PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL);
    X509_free(made);
    EVP_PKEY_free(key);
    return good;
}

static cls_status make_own(const char *path, struct error *error) {
    BIO *text = BIO_new(BIO_s_mem());
    char *bytes = NULL;
    long size = text && write_new(text) ? BIO_get_mem_data(text, &bytes) : 0;
    int problem = size > 0 ? paths_create_file(path, bytes, (size_t)size) : ENOMEM;
    BIO_free(text);
    if (problem && problem != EEXIST)
        return error_set(error, CLS_E_SYSTEM, "cannot store a new certificate as %s: %s", path,
                         strerror(problem));
    return CLS_OK;
}

static cls_status check(const struct certificate *files, struct fingerprint *fingerprint,
                        struct error *error) {
    const char *paths[] = {files->chain.text, files->key.text};
    for (size_t i = 0; i < 2; i++)
        if (access(paths[i], R_OK))
            return error_set(error, CLS_E_SYSTEM, "cannot read %s: %s", paths[i], strerror(errno));
    BIO *chain_file = BIO_new_file(paths[0], "re"), *key_file = BIO_new_file(paths[1], "re");
    X509 *first = chain_file ? PEM_read_bio_X509(chain_file, NULL, NULL, NULL) : NULL;
    /* The empty passphrase keeps OpenSSL from asking for one. */
    EVP_PKEY *key = key_file ? PEM_read_bio_PrivateKey(key_file, NULL, NULL, "") : NULL;
    cls_status status = CLS_OK;
    if (!first)
        status = error_set(error, CLS_E_INVALID, "%s holds no certificate in PEM form", paths[0]);
    else if (!key)
        status = error_set(error, CLS_E_INVALID,
                           "%s holds no private key in PEM form without a passphrase; see tls_key",
                           paths[1]);
    else if (!X509_check_private_key(first, key))
        status = error_set(error, CLS_E_INVALID, "%s is not the key of the certificate %s",
                           paths[1], paths[0]);
    else
        *fingerprint = fingerprint_of(first);
    EVP_PKEY_free(key);
    X509_free(first);
    BIO_free(key_file);
    BIO_free(chain_file);
    return status;
}

cls_status certificate_prepare(const struct config *config, struct fingerprint *fingerprint,
                               struct error *error) {
    struct certificate files = certificate_files(config);
    if (files.own && *config->tls_key)
        return error_set(error, CLS_E_INVALID, "tls_key is set without tls_certificate");
    if (files.own && access(files.key.text, F_OK) && make_own(files.key.text, error))
        return error->code;
    return check(&files, fingerprint, error);
}

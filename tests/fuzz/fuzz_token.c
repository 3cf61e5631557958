/* Tokens, against a store that holds one. */
#include "daemon/supervisor/access/token.h"
#include "daemon/supervisor/config/paths.h"
#include "fuzz.h"

#include <unistd.h>

#define VALID "cls1.name.secret"
#define STORED "1 sha256 2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b\n"

static char folder[] = "/tmp/clserve-fuzz-XXXXXX";
static struct config config;

static void remove_store(void) {
    unlink(path_format("%s/tokens/name", folder).text);
    rmdir(path_format("%s/tokens", folder).text);
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (!config.state_dir) {
        REQUIRE((config.state_dir = mkdtemp(folder)) && !atexit(remove_store));
        REQUIRE(
            !paths_create_file(path_format("%s/tokens/name", folder).text, STORED, strlen(STORED)));
    }
    char *token = as_text((struct bytes){bytes, size});
    struct token_proof proof;
    struct error error;
    bool valid = !strcmp(token, VALID) || !strncmp(token, VALID ".", strlen(VALID "."));
    REQUIRE(token_check(&config, token, &proof, &error) == (valid ? CLS_OK : CLS_E_DENIED));
    REQUIRE(!valid || (!strcmp(proof.name, "name") && !token_is_revoked(&config, &proof)));
    free(token);
    return 0;
}

/* SPIR-V modules. */
#include "client/icd/spirv.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct bytes module = {bytes, size};
    uint8_t spec_id = take_byte(&module);
    bool is_module = spirv_is_module(module);
    REQUIRE(!is_module || module.size % sizeof(uint32_t) == 0);
    REQUIRE(!spirv_constant_size(module, spec_id) || module.size > 5 * sizeof(uint32_t));
    return 0;
}

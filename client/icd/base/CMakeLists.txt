clserve_layer(SOURCES context.c device.c early.c object.c offer.c platform.c USES client/lib)
target_include_directories(client-icd-base SYSTEM PUBLIC ${OPENCL_ICD_HEADERS})

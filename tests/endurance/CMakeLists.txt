# A sanitizer has an allocator of its own.
if(NOT CLSERVE_SANITIZE)
  add_library(failing-malloc MODULE failing_malloc.c)
endif()

add_subdirectory(lib)
if(CLSERVE_TOOLS)
  clserve_add_parts(cli icd examples)
endif()

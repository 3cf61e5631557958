add_subdirectory(core)
add_subdirectory(memory)
add_subdirectory(link)
add_subdirectory(requests)
add_subdirectory(checker)

clserve_layer(PROGRAM clserve-worker
  SOURCES main.c
  USES daemon/worker/checker)
clserve_install_helper(clserve-worker)

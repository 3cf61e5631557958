add_subdirectory(core)
add_subdirectory(memory)
add_subdirectory(link)
add_subdirectory(requests)
add_subdirectory(snapshot)
add_subdirectory(checker)
add_subdirectory(trial)

clserve_layer(PROGRAM clserve-worker
  SOURCES control.c main.c rename.c
  USES daemon/worker/checker daemon/worker/snapshot daemon/worker/trial)
target_link_options(clserve-worker PRIVATE LINKER:--export-dynamic-symbol=rename)
clserve_install_helper(clserve-worker)

add_subdirectory(support)
add_subdirectory(formats)
add_subdirectory(commands)
add_subdirectory(run)
add_subdirectory(doctor)

clserve_layer(PROGRAM clserve
  SOURCES main.c
  USES client/cli/run client/cli/doctor)
install(TARGETS clserve RUNTIME COMPONENT client)

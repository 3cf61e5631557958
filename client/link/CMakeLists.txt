clserve_layer(
  SOURCES base.c channel.c devices.c transport.c transport_ssh.c transport_tls.c
  USES protocol/wire)
target_include_directories(client-link PUBLIC ${PROJECT_SOURCE_DIR}/client/include)

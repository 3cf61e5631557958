pkg_check_modules(SUPERVISOR REQUIRED IMPORTED_TARGET GLOBAL libuv libcrypto libsystemd)
clserve_layer(
  SOURCES certificate.c config.c config_file.c confinement.c log.c paths.c
  USES daemon/common
  LINKS PkgConfig::SUPERVISOR)

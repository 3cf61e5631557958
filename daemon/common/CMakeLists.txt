pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp)
clserve_layer(
  SOURCES offer.c driver_files.c landlock.c sandbox.c sandbox_calls.c sandbox_files.c store.c
  USES protocol/wire
  LINKS PkgConfig::SECCOMP)

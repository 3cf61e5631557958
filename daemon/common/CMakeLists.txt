pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp)
clserve_layer(
  SOURCES sandbox.c sandbox_calls.c sandbox_files.c store.c
  USES protocol/wire
  LINKS PkgConfig::SECCOMP)

pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)
clserve_layer(
  SOURCES files.c spool.c
  USES protocol/wire
  LINKS PkgConfig::ZLIB)

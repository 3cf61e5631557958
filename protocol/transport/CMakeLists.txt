pkg_check_modules(TLS REQUIRED IMPORTED_TARGET GLOBAL libssl libcrypto)
clserve_layer(
  SOURCES mux.c openssl_use.c replay.c ring.c tunnel.c url.c
  USES common/os
  LINKS PkgConfig::TLS)

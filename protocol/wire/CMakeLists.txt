# Debian 13's msgpack-c.pc has a relative includedir, which CMake refuses in an imported target.
pkg_search_module(MSGPACK REQUIRED msgpack-c msgpack)
find_path(MSGPACK_HEADERS msgpack.h HINTS ${MSGPACK_INCLUDE_DIRS} REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
clserve_layer(
  SOURCES box.c content.c cursor.c decode.c digest.c encode.c image.c job.c launch_check.c link.c
          message.c packer.c packing.c schema.c signature.c
  USES protocol/array protocol/transport
  LINKS ${MSGPACK_LINK_LIBRARIES} PkgConfig::ZSTD)
# At -O2, gcc does not vectorise the byte planes.
set_source_files_properties(packing.c PROPERTIES COMPILE_OPTIONS -O3)
target_include_directories(protocol-wire SYSTEM PUBLIC ${MSGPACK_HEADERS})

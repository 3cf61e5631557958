# The files at the top serve every system. `posix` serves Linux and macOS, and `portable` every
# system but Linux.
set(shared connect.c crowding.c installation.c loopback.c path.c spin.c user_cache.c)
set(posix console.c files.c pages.c process.c system.c terminal.c thread.c user_cache.c)
set(portable absent.c descriptor.c socket.c tcp.c wait.c)
set(linux code.c connect.c descriptor.c shared_memory.c socket.c system.c thread.c)
set(windows command_line.c console.c dll.c files.c libc.c loader.c pipes.c process.c sockets.c system.c
            terminal.c thread.c user_cache.c win32.c)
foreach(folder posix portable linux windows)
  list(TRANSFORM ${folder} PREPEND ${folder}/)
endforeach()
set(macos ${posix} ${portable} macos/sockets.c macos/system.c)

set(headers posix/include)
set(libraries Threads::Threads)
if(WIN32)
  set(own ${portable} ${windows})
  set(headers windows/include)
  find_library(UV_LIBRARY uv REQUIRED)
  set(libraries ${UV_LIBRARY} crypt32 iphlpapi psapi userenv ws2_32)
elseif(APPLE)
  set(own ${macos} macos/darwin.c)
elseif(CLSERVE_PORTABLE)
  set(own ${macos} linux/as_darwin.c linux/code.c)
else()
  set(own ${posix} ${linux})
endif()

clserve_layer(
  SOURCES ${shared} ${own}
  USES common/base
  LINKS ${libraries})
target_include_directories(common-os PUBLIC ${headers})
if(WIN32)
  # There this is also the part of the C library that libc.h declares.
  target_link_libraries(common-base INTERFACE common-os)
endif()
target_compile_definitions(common-os PRIVATE CLSERVE_LIBDIR="${CMAKE_INSTALL_LIBDIR}")

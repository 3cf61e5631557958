# How each system's compiler and linker are driven. The code that differs is in common/os.
set(os ${PROJECT_SOURCE_DIR}/common/os)
if(WIN32)
  add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN _FILE_OFFSET_BITS=64
                          __USE_MINGW_ANSI_STDIO=1 _POSIX_THREAD_SAFE_FUNCTIONS)
  add_compile_options(-I${PROJECT_SOURCE_DIR} -I${os}/windows/include "SHELL:-include libc.h")
  add_link_options(-static -fstack-protector-strong)
  set(CMAKE_C_VISIBILITY_PRESET default)
elseif(APPLE)
  # In a cross-build, CMake takes macOS for too old to have @rpath.
  set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
  add_compile_options(-I${PROJECT_SOURCE_DIR} -I${os}/macos/include "SHELL:-include libc.h")
else()
  # A program loads only the libraries that its own part of a layer calls.
  add_link_options(LINKER:--as-needed)
endif()

# For a shared library or a module that has threads: it is never unloaded. On Windows it exports only
# the names that follow.
function(clserve_shape_library target)
  if(WIN32)
    list(JOIN ARGN "\n" names)
    file(CONFIGURE OUTPUT ${target}.def CONTENT "EXPORTS\n${names}\n")
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}.def)
    target_link_options(${target} PRIVATE LINKER:--entry=dll_enter LINKER:--require-defined=dll_enter)
    set_target_properties(${target} PROPERTIES PREFIX "")
  elseif(NOT APPLE) # which unloads no library that has thread-local variables
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  endif()
endfunction()

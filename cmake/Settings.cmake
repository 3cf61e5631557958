# Compiler settings and helpers for every part.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries go, under the prefix")
endif()
include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed tree's layout, since programs find each other by relative paths.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE CLSERVE_VERSION="${PROJECT_VERSION}" CL_TARGET_OPENCL_VERSION=120)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-unused-parameter -Wno-missing-field-initializers -fstack-protector-strong
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(CLSERVE_WERROR)
  add_compile_options(-Werror)
endif()
if(CLSERVE_SANITIZE)
  add_compile_options(-fsanitize=${CLSERVE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CLSERVE_SANITIZE})
endif()

# Sets `result` to the C files of the current folder.
function(clserve_sources result)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Adds, in order, each folder that matches one of the patterns and has a CMakeLists.txt.
function(clserve_add_parts)
  set(lists "")
  foreach(pattern IN LISTS ARGN)
    file(GLOB found CONFIGURE_DEPENDS ${pattern}/CMakeLists.txt)
    list(APPEND lists ${found})
  endforeach()
  list(REMOVE_DUPLICATES lists)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH part)
    add_subdirectory(${part})
  endforeach()
endfunction()

# Installs a program that only the daemon starts.
function(clserve_install_helper target)
  set_target_properties(${target} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/clserve)
  install(TARGETS ${target} RUNTIME DESTINATION libexec/clserve COMPONENT daemon)
endfunction()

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
include(${CMAKE_CURRENT_LIST_DIR}/Systems.cmake)
if(CLSERVE_WERROR)
  add_compile_options(-Werror)
endif()
if(CLSERVE_SANITIZE)
  add_compile_options(-fsanitize=${CLSERVE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CLSERVE_SANITIZE})
endif()
if(CLSERVE_SANITIZE MATCHES fuzzer-no-link)
  # clang counts NULL + 0, the end of an empty list, as an overflow.
  add_compile_options(-fno-sanitize=pointer-overflow)
endif()

set(CLSERVE_LAYERS ${PROJECT_BINARY_DIR}/layers.txt)
file(WRITE ${CLSERVE_LAYERS} "")

# Makes the current folder one target: a PROGRAM or MODULE of that name, or else a static library
# named as the folder, with dashes. USES names the folders below it, whose own USES it may include
# too. tests/system/test_layers.py holds the sources to that.
function(clserve_layer)
  cmake_parse_arguments(PARSE_ARGV 0 layer "" "PROGRAM;MODULE" "SOURCES;USES;LINKS")
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM layer_USES REPLACE / - OUTPUT_VARIABLE used)
  foreach(lower IN LISTS used)
    if(NOT TARGET ${lower})
      message(FATAL_ERROR "${folder} uses ${lower}, which is not below it")
    endif()
  endforeach()
  if(layer_PROGRAM)
    set(target ${layer_PROGRAM})
    add_executable(${target} ${layer_SOURCES})
  elseif(layer_MODULE)
    set(target ${layer_MODULE})
    add_library(${target} MODULE ${layer_SOURCES})
  else()
    string(REPLACE / - target ${folder})
    add_library(${target} STATIC ${layer_SOURCES})
    set_target_properties(${target} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endif()
  target_link_libraries(${target} PUBLIC ${used} ${layer_LINKS})
  list(JOIN layer_USES " " uses)
  list(JOIN layer_SOURCES " " sources)
  file(APPEND ${CLSERVE_LAYERS} "${folder}|${target}|${uses}|${sources}\n")
endfunction()

# Installs a program that only the daemon starts.
function(clserve_install_helper target)
  set_target_properties(${target} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/clserve)
  install(TARGETS ${target} RUNTIME DESTINATION libexec/clserve COMPONENT daemon)
endfunction()

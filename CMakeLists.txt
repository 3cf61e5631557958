cmake_minimum_required(VERSION 3.22)
project(clserve VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Typed arrays and OpenCL kernels on a GPU that a daemon owns")

option(CLSERVE_PORTABLE "Build the client from the files that macOS uses, to test them on Linux" OFF)
# Whether a daemon can run on the same machine as the client.
set(CLSERVE_HOST OFF)
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CLSERVE_PORTABLE)
  set(CLSERVE_HOST ON)
else()
  set(CLSERVE_DAEMON OFF CACHE BOOL "The daemon runs only on Linux" FORCE)
endif()

# Inside another project, only the library is built unless these say otherwise.
option(CLSERVE_DAEMON "Build the daemon, which needs OpenCL and libuv" ${PROJECT_IS_TOP_LEVEL})
option(CLSERVE_TOOLS "Build the clserve command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(CLSERVE_TESTS "Build the tests and the benchmark" OFF)
option(CLSERVE_WERROR "Treat warnings as errors" OFF)
set(CLSERVE_PYTHON_PREFIX "" CACHE PATH "In a cross-build, the Python to build the module for")
set(CLSERVE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)

# From the bottom up: a layer can use only those before it.
foreach(folder common/base common/os protocol/array protocol/transport protocol/wire common/survey
               kernels/plan client)
  add_subdirectory(${folder})
endforeach()
if(CLSERVE_DAEMON)
  foreach(folder kernels/run kernels/matrix kernels daemon/common daemon/spool daemon/swap
                 daemon/supervisor daemon/worker daemon/jobs daemon/gateway systemd)
    add_subdirectory(${folder})
  endforeach()
endif()
if(CLSERVE_TESTS AND CLSERVE_HOST)
  add_subdirectory(tests)
elseif(CLSERVE_TESTS)
  add_subdirectory(tests/portable)
endif()
if(CLSERVE_PYTHON_PREFIX)
  add_subdirectory(client/python)
endif()
if(PROJECT_IS_TOP_LEVEL AND CLSERVE_HOST)
  add_subdirectory(packaging)
endif()
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(client/python)
  add_subdirectory(packaging/wheel)
endif()

cmake_minimum_required(VERSION 3.22)
project(clserve VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Typed arrays and OpenCL kernels on a GPU that a daemon owns")

# Inside another project, only the library is built unless these say otherwise.
option(CLSERVE_DAEMON "Build the daemon, which needs OpenCL and libuv" ${PROJECT_IS_TOP_LEVEL})
option(CLSERVE_TOOLS "Build the clserve command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(CLSERVE_TESTS "Build the tests and the benchmark" OFF)
option(CLSERVE_WERROR "Treat warnings as errors" OFF)
set(CLSERVE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Settings.cmake)

# Each part is a folder with its own CMakeLists.txt.
add_subdirectory(protocol)
add_subdirectory(client)
if(CLSERVE_DAEMON)
  clserve_add_parts(daemon kernels systemd)
endif()
if(CLSERVE_TESTS)
  clserve_add_parts(tests/*)
endif()
if(PROJECT_IS_TOP_LEVEL)
  clserve_add_parts(packaging)
endif()

# zig for macOS on Apple silicon. make-libraries.sh has put the libraries in build-macos/root.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 20) # macOS 11
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER ${CMAKE_CURRENT_LIST_DIR}/zig-cc.sh)
find_program(CMAKE_AR llvm-ar REQUIRED)
file(REAL_PATH ${CMAKE_AR} llvm_tools)
cmake_path(GET llvm_tools PARENT_PATH llvm_tools)
find_program(CMAKE_RANLIB llvm-ranlib HINTS ${llvm_tools} REQUIRED)
find_program(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool HINTS ${llvm_tools} REQUIRED)
set(system macos)
include(${CMAKE_CURRENT_LIST_DIR}/static-root.cmake)

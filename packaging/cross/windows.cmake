# mingw-w64 for x86-64 Windows. make-libraries.sh has put the libraries in build-windows/root.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-win32)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_C_FLAGS_INIT "-specs=${CMAKE_CURRENT_LIST_DIR}/ucrt.specs")
set(system windows)
include(${CMAKE_CURRENT_LIST_DIR}/static-root.cmake)

# The built-in operations are part of the worker. CLBlast is loaded when it is first used, so only
# its header is needed here.
find_path(CLBLAST_INCLUDE_DIR clblast_c.h REQUIRED)
find_path(VKFFT_INCLUDE_DIR vkFFT.h PATH_SUFFIXES VkFFT vkFFT REQUIRED)

clserve_sources(sources)
file(GLOB opencl_sources CONFIGURE_DEPENDS *.cl)
add_library(clserve-kernels OBJECT ${sources})
target_include_directories(clserve-kernels SYSTEM PRIVATE ${CLBLAST_INCLUDE_DIR} ${VKFFT_INCLUDE_DIR})
target_link_libraries(clserve-kernels PUBLIC clserve-protocol PkgConfig::OPENCL ${CMAKE_DL_LIBS})
target_link_libraries(clserve-worker PRIVATE clserve-kernels)

set_source_files_properties(sources.c PROPERTIES OBJECT_DEPENDS "${opencl_sources}"
                            COMPILE_DEFINITIONS KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
# VkFFT is one very large header that writes kernels as text: optimising it costs minutes of
# building and gains nothing.
set_source_files_properties(vkfft.c PROPERTIES COMPILE_OPTIONS "-O0;-g1;-U_FORTIFY_SOURCE;-fno-sanitize=all")

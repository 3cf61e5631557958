pkg_check_modules(OPENCL REQUIRED IMPORTED_TARGET GLOBAL OpenCL)
# CLBlast is loaded when it is first used, so only its header is needed here.
find_path(CLBLAST_INCLUDE_DIR clblast_c.h REQUIRED)
find_path(VKFFT_INCLUDE_DIR vkFFT.h PATH_SUFFIXES VkFFT vkFFT REQUIRED)

clserve_layer(
  SOURCES blas.c build.c engine.c filter.c fourier.c fused.c histogram.c hopper.c map.c
          rearrange.c recipe.c run.c scan.c sort.c sources.c vkfft.c walk.c
  USES kernels/plan
  LINKS PkgConfig::OPENCL ${CMAKE_DL_LIBS})
target_include_directories(kernels-run SYSTEM PRIVATE ${CLBLAST_INCLUDE_DIR} ${VKFFT_INCLUDE_DIR})

set(opencl_sources common.cl element.cl emulated.cl filter.cl fit.cl fused.cl group_scan.cl
    halves.cl histogram.cl resize.cl scan.cl scatter.cl search.cl sort.cl transpose.cl)
list(TRANSFORM opencl_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set_source_files_properties(sources.c PROPERTIES OBJECT_DEPENDS "${opencl_sources}"
                            COMPILE_DEFINITIONS KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
# VkFFT is one very large header that writes kernels as text: optimising it costs minutes of
# building and gains nothing.
set_source_files_properties(vkfft.c PROPERTIES COMPILE_OPTIONS "-O0;-g1;-U_FORTIFY_SOURCE;-fno-sanitize=all")

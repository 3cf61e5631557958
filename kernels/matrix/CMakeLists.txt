clserve_layer(
  SOURCES factor.c householder.c matmul.c matrix.c product.c sources.c square.c tensor_cores.c
          tiles.c
  USES kernels/run)

set(opencl_sources cdist.cl copy.cl householder.cl matrix.cl panel.cl parts.cl product.cl
    tensor_cores.cl triangles.cl warpgroups.cl)
list(TRANSFORM opencl_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set_source_files_properties(sources.c PROPERTIES OBJECT_DEPENDS "${opencl_sources}"
                            COMPILE_DEFINITIONS KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

pkg_check_modules(FORMATS REQUIRED IMPORTED_TARGET GLOBAL libpng libjpeg libzip)
find_library(CSV_LIBRARY csv REQUIRED)
clserve_layer(
  SOURCES data.c files.c jpeg.c literal.c npy.c npy_descr.c npz.c picture.c table.c table_cells.c
          table_columns.c table_header.c table_number.c table_options.c table_write.c
  USES client/cli/support
  LINKS PkgConfig::FORMATS ${CSV_LIBRARY})

/* Images and samplers. */
#ifndef CLSERVE_IMAGES_H
#define CLSERVE_IMAGES_H

#include <clserve/arrays.h>

#endif

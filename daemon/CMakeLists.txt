clserve_add_parts(.)

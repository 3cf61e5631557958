clserve_add_parts(supervisor worker *)

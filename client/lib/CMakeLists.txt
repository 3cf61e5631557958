clserve_layer(
  SOURCES array.c check.c default_range.c image.c indexing.c job.c job_list.c job_record.c job_results.c
          kernel.c kernel_facts.c launch.c ops.c program.c program_text.c queue.c ragged.c sharing.c
          views.c
  USES client/arrays)

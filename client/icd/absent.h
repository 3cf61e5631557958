/* The calls of features that are not offered. */
#pragma once

/* Puts a refusal in every slot of the dispatch table. */
void absent_fill_table(void);

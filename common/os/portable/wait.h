/* The threads that wait for descriptors. Call these with descriptor_lock held. */
#pragma once

/* Wakes those for which an entry of the table has become ready. */
void waiters_wake(void);
/* Closes the sockets that were kept to wake them with. */
void waiters_close_bells(void);

"""lacking.py CALL COMMAND...: runs the command as on a kernel that lacks the system call."""

import ctypes
import errno
import os
import sys

ALLOW, FAIL = 0x7FFF0000, 0x00050000

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
number = seccomp.seccomp_syscall_resolve_name(sys.argv[1].encode())
assert not seccomp.seccomp_rule_add(context, FAIL | errno.ENOSYS, number, 0)
assert not seccomp.seccomp_load(context)
os.execv(sys.argv[2], sys.argv[2:])

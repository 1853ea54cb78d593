"""Runs a command for which, as on Linux 4.18, every later system call fails: openat2, close_range, pidfd_open and the rest."""
import ctypes
import errno
import os
import struct
import sys

FIRST_LATER_CALL = 424  # On every architecture, the calls since Linux 5.1 are numbered from here.
LOAD_NUMBER, JUMP_IF_AT_LEAST, RETURN = 0x20, 0x35, 0x06
FAIL_WITH, ALLOW = 0x00050000, 0x7FFF0000
SET_NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2

steps = [
    (LOAD_NUMBER, 0, 0, 0),
    (JUMP_IF_AT_LEAST, 0, 1, FIRST_LATER_CALL),
    (RETURN, 0, 0, FAIL_WITH | errno.ENOSYS),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None, use_errno=True)
assert libc.prctl(SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0
assert libc.prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
for pidfd_open_close_range_or_openat2 in (434, 436, 437):
    assert libc.syscall(pidfd_open_close_range_or_openat2, -1, -1, -1, 0) == -1 and ctypes.get_errno() == errno.ENOSYS
os.execvp(sys.argv[1], sys.argv[1:])

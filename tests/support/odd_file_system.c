// Preloaded, this makes every folder seem to be on a kind of file system that a test cannot mount.
#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifdef WITHOUT_LOCKS
int flock(int descriptor, int operation) {
  errno = ENOLCK;
  return -1;
}
#elif defined HANGING
int statfs(const char* path, struct statfs* status) {
  while (strcmp(path, HANGING) == 0 && access(WHILE_EXISTS, F_OK) == 0) usleep(50000);
  return syscall(SYS_statfs, path, status);
}
#else
int statfs(const char* path, struct statfs* status) {
  *status = (struct statfs){.f_type = NFS_SUPER_MAGIC};
  return 0;
}
#endif

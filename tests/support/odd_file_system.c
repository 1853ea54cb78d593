// Preloaded, this makes every folder seem to be on a kind of file system that a test cannot mount.
#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#ifdef WITHOUT_LOCKS
int flock(int descriptor, int operation) {
  errno = ENOLCK;
  return -1;
}
#else
int statfs(const char* path, struct statfs* status) {
  *status = (struct statfs){.f_type = NFS_SUPER_MAGIC};
  return 0;
}
#endif

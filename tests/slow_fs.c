/* slow_fs FOLDER MOUNTPOINT: shows FOLDER again through FUSE, and stalls as a cluster's file server does.

   /run/slow holds one rule, `SECONDS open|read ENDING`. The first such operation on a file whose path
   has that ending begins a stall, and every one waits until it is over. Writing the rule arms it again. */
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int folder;

static const char *inside(const char *path) { return path[1] ? path + 1 : "."; }
static int checked(long result) { return result < 0 ? -errno : (int)result; }

/* Returns the time at which the stall for this operation ends. */
static time_t stall_end(const char *operation, const char *path) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static struct timespec armed;
  static time_t end;
  char wanted[8], ending[256];
  int seconds;
  struct stat rule;
  FILE *file = fopen("/run/slow", "r");
  if (!file) return 0;
  int applies = fscanf(file, "%d %7s %255s", &seconds, wanted, ending) == 3 && fstat(fileno(file), &rule) == 0 &&
                !strcmp(wanted, operation) && strlen(path) >= strlen(ending) &&
                !strcmp(path + strlen(path) - strlen(ending), ending);
  fclose(file);
  if (!applies) return 0;
  pthread_mutex_lock(&lock);
  if (memcmp(&armed, &rule.st_mtim, sizeof armed)) armed = rule.st_mtim, end = time(0) + seconds;
  time_t result = end;
  pthread_mutex_unlock(&lock);
  return result;
}

static void stall(const char *operation, const char *path) {
  while (time(0) < stall_end(operation, path)) usleep(50000);
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file) {
  return checked(fstatat(folder, inside(path), status, AT_SYMLINK_NOFOLLOW));
}

static int read_link(const char *path, char *target, size_t size) {
  memset(target, 0, size);
  return readlinkat(folder, inside(path), target, size - 1) < 0 ? -errno : 0;
}

static int open_file(const char *path, struct fuse_file_info *file) {
  stall("open", path);
  int descriptor = checked(openat(folder, inside(path), O_RDONLY));
  file->fh = descriptor;
  return descriptor < 0 ? descriptor : 0;
}

static int read_file(const char *path, char *bytes, size_t size, off_t offset, struct fuse_file_info *file) {
  stall("read", path);
  return checked(pread(file->fh, bytes, size, offset));
}

static int close_file(const char *path, struct fuse_file_info *file) { return checked(close(file->fh)); }

static int list(const char *path, void *listing, fuse_fill_dir_t add, off_t offset, struct fuse_file_info *file,
                enum fuse_readdir_flags flags) {
  DIR *entries = fdopendir(openat(folder, inside(path), O_RDONLY | O_DIRECTORY));
  if (!entries) return -errno;
  for (struct dirent *entry; (entry = readdir(entries));) add(listing, entry->d_name, 0, 0, 0);
  return closedir(entries);
}

static void *configure(struct fuse_conn_info *connection, struct fuse_config *settings) {
  settings->use_ino = 1;
  settings->entry_timeout = settings->attr_timeout = 0;
  return 0;
}

int main(int count, char **words) {
  static const struct fuse_operations operations = {.getattr = get_attributes, .readlink = read_link, .open = open_file,
                                                    .read = read_file, .release = close_file, .readdir = list,
                                                    .init = configure};
  if (count != 3 || (folder = open(words[1], O_RDONLY | O_DIRECTORY)) < 0) return 2;
  char *options[] = {words[0], words[2], "-o", "ro,allow_other,max_threads=200"};
  return fuse_main(4, options, &operations, 0);
}

#include "client/packing.h"

#include <archive.h>
#include <archive_entry.h>

#include "client/interrupt.h"
#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

class ArchiveWriter {
 public:
  using SetUp = int (*)(struct archive*);

  ArchiveWriter(int file, SetUp set_format, SetUp add_filter) {
    check(set_format(writer_.get()));
    check(add_filter(writer_.get()));
    check(archive_write_open_fd(writer_.get(), file));
  }

  void add(const std::string& name, std::string_view contents) const {
    const Handle<archive_entry, archive_entry_free> entry(archive_entry_new());
    archive_entry_copy_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0600);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    check(archive_write_header(writer_.get(), entry.get()));
    check(archive_write_data(writer_.get(), contents.data(), contents.size()));
  }

  void close() const { check(archive_write_close(writer_.get())); }

 private:
  void check(la_ssize_t result) const {
    if (result < ARCHIVE_WARN) fail("the inputs cannot be packed: {}", archive_error_string(writer_.get()));
  }

  const Handle<struct archive, archive_write_free> writer_{archive_write_new()};
};

}  // namespace

void pack_contents(int archive, const std::vector<Path>& files) {
  const ArchiveWriter writer(archive, archive_write_set_format_ustar, archive_write_add_filter_none);
  for (size_t number = 0; number < files.size(); ++number) {
    throw_if_interrupted();
    writer.add(std::to_string(number), read_file(files[number]));
  }
  writer.close();
}

void write_compressed(int file, std::string_view text) {
  const ArchiveWriter writer(file, archive_write_set_format_raw, archive_write_add_filter_gzip);
  writer.add("text", text);
  writer.close();
}

}  // namespace besd

#include "common/record_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include "common/failure.h"

namespace besd {

Records read_records(const Path& file, size_t fields) {
  Records records;
  if (!std::filesystem::exists(file)) return records;
  const std::string text = read_file(file);
  int number = 0;
  for (const auto line : lines(text)) {
    ++number;
    if (trim(line).empty()) continue;
    const auto parts = split(line, "\t");
    if (parts.size() != fields)
      fail("{}:{}: expected {} fields parted by tabs", file.string(), number, fields);
    records.emplace_back(parts.begin(), parts.end());
  }
  return records;
}

void write_records(const Path& file, const Records& records) {
  std::string text;
  for (const Strings& record : records) text += join(record, "\t") + "\n";
  write_file_atomically(file, text);
}

void change_records(const Path& file, size_t fields, const std::function<void(Records&)>& change) {
  const Descriptor lock = open_file(file.string() + ".lock", O_RDWR | O_CREAT);
  checked(flock(lock.get(), LOCK_EX), "cannot lock", file.native());
  Records records = read_records(file, fields);
  const Records before = records;
  change(records);
  // Readers take a new file for news.
  if (records != before) write_records(file, records);
}

}  // namespace besd

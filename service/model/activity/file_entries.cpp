#include "service/model/activity/file_entries.h"

#include "common/failure.h"

namespace besd {

std::string entry_record(const FileEntry& entry) {
  std::string facts =
      fmt::format("{} {:o} {} {}", name_of(entry.kind), entry.mode, entry.size, entry.is_input ? 1 : 0);
  if (entry.modified) facts += " " + entry.modified->text();
  return facts + '\0' + entry.name + '\0' + entry.target + '\0';
}

std::vector<FileEntry> parse_entries(std::string_view records) {
  const auto texts = split(records, std::string_view("\0", 1));
  if (texts.size() % 3 != 1) fail("the list of the job's files changed while it was read");
  std::vector<FileEntry> entries;
  for (size_t i = 0; i + 1 < texts.size(); i += 3) {
    const auto facts = words(texts[i]);
    if (facts.size() < 4) fail("the list of the job's files changed while it was read");
    FileEntry entry{.name = std::string(texts[i + 1]),
                    .kind = from_name<EntryKind>(facts[0]).value_or(EntryKind::other),
                    .size = parse_number<Count>(facts[2]).value_or(0),
                    .is_input = facts[3] == "1",
                    .target = std::string(texts[i + 2])};
    if (facts.size() > 4) entry.modified = FileTime::parse(facts[4]);
    std::from_chars(facts[1].begin(), facts[1].end(), entry.mode, 8);
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace besd

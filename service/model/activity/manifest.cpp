#include "service/model/activity/manifest.h"

#include <algorithm>

#include "common/bytes.h"
#include "common/failure.h"
#include "common/json.h"
#include "service/model/activity/data_set.h"

namespace besd {

namespace {

constexpr size_t longest_manifest_line = 64 << 10;

// JSON carries only UTF-8, and a name may have any bytes.
void put_name(Json& line, const char* field, const char* encoded_field, const std::string& name) {
  if (clean_text(name) == name) {
    line[field] = name;
  } else {
    line[encoded_field] = to_base64(name);
  }
}

std::string name_in_line(const Json& line, const char* field, const char* encoded_field) {
  if (!line.contains(encoded_field)) return line.value(field, "");
  const auto name = from_base64(line.value(encoded_field, ""));
  if (!name) fail("its {} is not base64", encoded_field);
  return *name;
}

unsigned mode_in_line(std::string_view digits) {
  unsigned mode = 0;
  const auto read = std::from_chars(digits.begin(), digits.end(), mode, 8);
  if (read.ec != std::errc() || read.ptr != digits.end() || mode > 07777)
    fail(R"(its mode must be in octal, such as "644")");
  // The files get the account's own user and group, for which no set-ID bit was meant.
  return mode & 01777;
}

ManifestEntry entry_in_line(std::string_view text) {
  if (text.size() > longest_manifest_line) fail("it is longer than 64 KiB");
  const Json line = parse_shallow(text);
  if (!line.is_object()) fail("it is not a JSON object");
  for (const auto& [field, value] : line.items()) {
    static const auto known =
        words("name encodedName kind mode modified size sha256 target encodedTarget replace");
    if (std::ranges::count(known, field) == 0) fail("no entry has the field {}", in_quotes(field));
  }
  ManifestEntry entry{.name = name_in_line(line, "name", "encodedName"),
                      .kind = from_name<EntryKind>(line.value("kind", "file")).value_or(EntryKind::other),
                      .digest = line.value("sha256", ""),
                      .target = name_in_line(line, "target", "encodedTarget"),
                      .replaces = line.value("replace", false)};
  if (!is_plain_path(entry.name)) fail("{} is no plain name inside the job's folder", in_quotes(entry.name));
  if (entry.kind == EntryKind::other) fail("its kind must be file, folder or link");
  if (line.contains("mode")) entry.mode = mode_in_line(line.value("mode", ""));
  if (line.contains("modified")) {
    entry.modified = FileTime::parse(line.value("modified", ""));
    if (!entry.modified) fail("its modified must be seconds since 1970, with up to nine decimals");
  }
  if (entry.kind == EntryKind::link && (entry.target.empty() || contains(entry.target, {"\0", 1})))
    fail("a link needs a target");
  if (entry.kind != EntryKind::file) return entry;
  if (!line.value("size", Json()).is_number_unsigned()) fail("a file needs a size");
  entry.size = line["size"].get<Count>();
  if (!is_lower_hex(entry.digest, 64)) fail("a file needs a sha256, in lower-case hexadecimal");
  return entry;
}

Manifest::const_iterator first_from(const Manifest& manifest, const std::string& name) {
  return std::ranges::lower_bound(manifest, name, {}, &ManifestEntry::name);
}

void require_tree(const Manifest& manifest) {
  const auto twice = std::ranges::adjacent_find(manifest, {}, &ManifestEntry::name);
  if (twice != manifest.end()) fail("it has {} twice", in_quotes(twice->name));
  for (const ManifestEntry& entry : manifest) {
    if (entry.kind == EntryKind::folder) continue;
    const auto inner = first_from(manifest, entry.name + "/");
    if (inner != manifest.end() && is_at_or_under(inner->name, entry.name))
      fail("it has {}, but {} is no folder", in_quotes(inner->name), in_quotes(entry.name));
  }
}

}  // namespace

std::string ManifestEntry::identity() const {
  if (kind == EntryKind::folder) return "folder";
  if (kind == EntryKind::link) return "link " + target;
  return is_executable() ? digest + "x" : digest;
}

std::string manifest_text(const Manifest& manifest) {
  std::string text;
  for (const ManifestEntry& entry : manifest) {
    Json line{{"kind", name_of(entry.kind)}};
    put_name(line, "name", "encodedName", entry.name);
    if (entry.mode) line["mode"] = fmt::format("{:03o}", *entry.mode);
    if (entry.modified) line["modified"] = entry.modified->text();
    if (entry.kind == EntryKind::file) line.update({{"size", entry.size}, {"sha256", entry.digest}});
    if (entry.kind == EntryKind::link) put_name(line, "target", "encodedTarget", entry.target);
    if (entry.replaces) line["replace"] = true;
    text += json_text(line) + "\n";
  }
  return text;
}

Manifest parse_manifest(std::string_view text) {
  if (static_cast<size_t>(std::ranges::count(text, '\n')) > most_manifest_entries)
    fail("it has more than {} lines; pack the small files into an archive", most_manifest_entries);
  Manifest manifest;
  size_t number = 0;
  for (const auto line : split(text, "\n")) {
    ++number;
    try {
      if (!trim(line).empty()) manifest.push_back(entry_in_line(line));
    } catch (const Json::exception&) {
      fail("line {}: a field has the wrong type", number);
    } catch (const std::runtime_error& error) {
      fail("line {}: {}", number, error.what());
    }
  }
  std::ranges::sort(manifest, {}, &ManifestEntry::name);
  require_tree(manifest);
  return manifest;
}

bool is_at_or_under(std::string_view name, std::string_view top) {
  return name.starts_with(top) && (name.size() == top.size() || name[top.size()] == '/');
}

Manifest entries_of_data(const Manifest& manifest, const std::string& top) {
  const size_t folder_size = top.rfind('/') + 1;
  Manifest entries;
  for (auto next = first_from(manifest, top); next != manifest.end() && next->name.starts_with(top); ++next) {
    if (is_at_or_under(next->name, top)) entries.emplace_back(*next).name.erase(0, folder_size);
  }
  return entries;
}

std::string data_id_for(const Manifest& entries) {
  std::string records;
  for (const ManifestEntry& entry : entries) records += entry.name + '\0' + entry.identity() + '\0';
  return sha256_hex(records).substr(0, 32);
}

}  // namespace besd

#include "dynattrs/probes/site_files.h"

#include <algorithm>

#include <sys/stat.h>

namespace besd {

namespace {

constexpr Duration site_file_fresh_for = 5min;
constexpr std::int64_t most_devices = 65536;

void check_label(const SettingsTable& table, std::string_view key, const std::string& label) {
  if (label.size() > 255 || printable(label) != label)
    table.refuse(key, "must be printable text of at most 255 bytes");
}

void read_resource(const SettingsTable& table, Devices& devices) {
  Device device{.kind = table.required("kind")};
  table.get("model", device.model);
  check_label(table, "kind", device.kind);
  check_label(table, "model", device.model);
  if (device.kind == "gpu") device.variable = nvidia_variable;
  table.get("variable", device.variable);
  if (contains(device.variable, "=")) table.refuse("variable", "must be the name of an environment variable");
  if (table.has("memory_bytes")) {
    std::int64_t bytes = 0;
    table.get("memory_bytes", bytes, 1, 1'000'000'000'000'000);
    device.memory_bytes = bytes;
  }
  if (table.has("utilization")) {
    double utilization = 0;
    table.get("utilization", utilization, 0, 1);
    device.utilization = utilization;
  }

  Strings ids;
  table.get("devices", ids);
  if (!table.has("count") && !table.has("devices"))
    table.refuse("count", "is required, unless devices are listed");
  auto count = static_cast<std::int64_t>(ids.size());
  table.get("count", count, 0, most_devices);
  if (table.has("devices") && count != std::ssize(ids))
    table.refuse("count", "differs from the number of devices listed");
  for (std::int64_t i = 0; i < count; ++i) {
    device.id = ids.empty() ? "" : ids[i];
    devices.push_back(device);
  }
}

}  // namespace

Declared read_declared(const SettingsTable& table) {
  Declared declared;
  table.get("traits", declared.traits);
  for (const auto& trait : declared.traits) check_label(table, "traits", trait);
  if (contains(declared.traits, "")) table.refuse("traits", "cannot hold an empty name");
  for (const SettingsTable& resource : table.tables("resources")) read_resource(resource, declared.devices);
  return declared;
}

std::vector<Path> site_files_in(const Path& folder) {
  std::vector<Path> files = entries_of(folder);
  std::erase_if(files,
                [](const Path& file) { return !same_ignoring_case(file.extension().string(), ".toml"); });
  return files;
}

Declared read_site_file(const Path& file, Time now) {
  const SettingsTable table = SettingsTable::load(file);
  Declared declared = read_declared(table);
  table.refuse_unknown_keys();
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || now - from_unix_seconds(status.st_mtime) > site_file_fresh_for) {
    for (Device& device : declared.devices) device.utilization.reset();
  }
  return declared;
}

}  // namespace besd

#include "dynattrs/probes/gpu.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/failure.h"
#include "common/process.h"
#include "dynattrs/probes/sysfs.h"

namespace besd {

namespace {

std::string_view text_between(std::string_view text, std::string_view before, std::string_view after) {
  const size_t start = text.find(before);
  if (start == std::string_view::npos) return "";
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after));
}

// "[N/A]" and "[Insufficient Permissions]" do not parse, and so stay unknown.
MaybeCount mebibytes(std::string_view text) {
  const auto value = parse_number<Count>(trim(text));
  if (!value) return std::nullopt;
  return *value << 20;
}

std::optional<double> fraction_of_percent(MaybeCount percent) {
  if (!percent || *percent > 100) return std::nullopt;
  return static_cast<double>(*percent) / 100;
}

// Without persistence mode, a call can take half a minute.
CommandResult nvidia_smi(Strings arguments) {
  arguments.insert(arguments.begin(), "nvidia-smi");
  return run_command({arguments, current_environment(), "", 60s});
}

// Queries every GPU, or only the GPU with `uuid`.
CommandResult query_nvidia(const std::string& uuid = "") {
  Strings arguments{"--query-gpu=uuid,memory.total,memory.used,utilization.gpu,mig.mode.current",
                    "--format=csv,noheader,nounits"};
  if (!uuid.empty()) arguments.insert(arguments.end(), {"-i", uuid});
  return nvidia_smi(std::move(arguments));
}

std::string words_of(const CommandResult& result) { return in_quotes(trim(result.errors + result.output)); }

bool tells_of_dead_gpu(std::string_view text) {
  const std::string words = lower(text);
  return contains(words, "unable to determine the device handle") || contains(words, "gpu is lost") ||
         contains(words, "requires reset") || contains(words, "unknown error");
}

// One dead GPU fails a query of all GPUs, so each GPU is asked alone. If no GPU answers while the listing
// already lacks a GPU, the missing GPU is to blame.
std::string query_each_nvidia(std::string_view listing, bool lacks_one) {
  std::string answered;
  std::string failed;
  for (const auto line : lines(listing)) {
    const std::string uuid(text_between(line, "(UUID: ", ")"));
    if (!line.starts_with("GPU ") || uuid.empty()) continue;
    const CommandResult result = query_nvidia(uuid);
    if (result.status == 0) {
      answered += result.output + "\n";
    } else if (tells_of_dead_gpu(result.output + result.errors)) {
      failed += uuid + ", [GPU is lost],,,\n";
    }
  }
  return answered.empty() && lacks_one ? "" : answered + failed;
}

// By vendor and driver: a management controller's VGA is no GPU, and an accelerator's class is not "display".
bool is_amd_gpu(const Path& device) {
  if (read_value(device / "vendor") != "0x1002") return false;
  std::error_code no_link;
  const Path driver = std::filesystem::read_symlink(device / "driver", no_link);
  return driver.filename() == "amdgpu" || contains(read_value(device / "uevent"), "DRIVER=amdgpu");
}

// A GPU that states no product name is named by its PCI device id.
std::string amd_gpu_model(const Path& device) {
  std::string model = short_gpu_model(read_value(device / "product_name"));
  if (!model.empty()) return model;
  return "amd_" + replace_all(read_value(device / "device"), "0x", "");
}

// One row of nvidia-smi's CSV query.
struct NvidiaRow {
  MaybeCount memory_bytes;
  MaybeCount memory_used_bytes;
  std::optional<double> utilization;
  bool mig_mode = false;
  bool is_dead = false;
};

// By UUID. The columns are what query_nvidia asks for.
std::map<std::string_view, NvidiaRow> parse_nvidia_table(std::string_view table) {
  std::map<std::string_view, NvidiaRow> rows;
  for (const auto line : lines(table)) {
    const auto fields = split(line, ",");
    if (fields.size() != 5) continue;
    NvidiaRow& row = rows[trim(fields[0])];
    row.memory_bytes = mebibytes(fields[1]);
    row.memory_used_bytes = mebibytes(fields[2]);
    row.utilization = fraction_of_percent(parse_number<Count>(trim(fields[3])));
    row.mig_mode = trim(fields[4]) == "Enabled";
    // A healthy GPU can lack one figure, but always knows its own memory.
    row.is_dead = tells_of_dead_gpu(fields[1]) || contains(lower(line), "requires reset");
  }
  return rows;
}

// Cards of one name but unlike memory are not one model, so each gets its size: "a100_40gb".
void tell_sizes_apart(Devices& devices) {
  const auto gigabytes = [](Count bytes) { return (bytes + (1 << 30) - 1) >> 30; };
  std::map<std::string, std::set<Count>> sizes;
  for (const Device& device : devices) {
    if (device.memory_bytes) sizes[device.model].insert(gigabytes(*device.memory_bytes));
  }
  for (Device& device : devices) {
    // Error correction alone takes a sixteenth of some cards' memory.
    const std::set<Count>& seen = sizes[device.model];
    const bool differ = !seen.empty() && *seen.rbegin() * 3 >= *seen.begin() * 4;
    if (differ && device.memory_bytes) device.model += fmt::format("_{}gb", gigabytes(*device.memory_bytes));
  }
}

}  // namespace

std::string short_gpu_model(std::string_view product_name) {
  static const Strings brands{"nvidia", "tesla", "geforce", "quadro", "grid", "amd", "instinct", "radeon"};
  const std::string name = lower(printable(product_name));
  Strings kept;
  for (const auto word : words(name, " -/()")) {
    const bool packaging = word.starts_with("sxm") || word.starts_with("hbm") || word == "pcie" ||
                           word == "nvl" || word == "oam" || word.ends_with("gb");
    if (packaging && !kept.empty()) break;
    if (!contains(brands, word)) kept.emplace_back(word);
  }
  return join(kept, "_");
}

Devices parse_nvidia_smi(std::string_view listing, std::string_view table) {
  const auto rows = parse_nvidia_table(table);
  Devices devices;
  Device whole;  // The GPU listed last, whose MIG slices follow.
  bool whole_is_dead = false;
  for (const auto line : lines(listing)) {
    const std::string uuid(text_between(line, "(UUID: ", ")"));
    const auto fields = words(line);
    if (line.starts_with("GPU ")) {
      const NvidiaRow row = rows.contains(uuid) ? rows.at(uuid) : NvidiaRow{};
      whole = {.kind = "gpu",
               .model = short_gpu_model(text_between(line, ": ", " (UUID")),
               .variable = nvidia_variable,
               .id = uuid,
               .memory_bytes = row.memory_bytes,
               .memory_used_bytes = row.memory_used_bytes,
               .utilization = row.utilization};
      whole_is_dead = row.is_dead || uuid.empty();
      // In MIG mode the whole GPU runs nothing, even before it is cut.
      if (!row.mig_mode && !whole_is_dead) devices.push_back(whole);
    } else if (fields.size() > 1 && fields[0] == "MIG" && !whole_is_dead) {
      std::erase_if(devices, [&](const Device& device) { return device.id == whole.id; });
      devices.push_back({"gpu", fmt::format("{}_{}", whole.model, fields[1]), nvidia_variable, uuid});
    }
  }
  tell_sizes_apart(devices);
  return devices;
}

void add_nvidia_processes(std::string_view table, Devices& devices) {
  for (Device& device : devices) {
    if (device.id.starts_with("GPU-")) device.processes.emplace();
  }
  for (const auto line : lines(table)) {
    const auto fields = split(line, ",");
    const auto device = std::ranges::find(devices, trim(fields[0]), &Device::id);
    if (device == devices.end() || !device->processes) continue;
    const auto pid = fields.size() == 3 ? parse_number<pid_t>(trim(fields[1])) : std::nullopt;
    if (pid) {
      device->processes->push_back({*pid, mebibytes(fields[2])});
    } else {
      device->processes.reset();
    }
  }
}

Declared read_nvidia_gpus() {
  CommandResult listing;
  try {
    listing = nvidia_smi({"-L"});
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_such_file_or_directory) return {};
    throw;
  }
  const bool lacks_one = tells_of_dead_gpu(listing.output + listing.errors);
  if (listing.status < 0 || (listing.status != 0 && !lacks_one))
    fail("nvidia-smi failed: {}", words_of(listing));

  const CommandResult all = query_nvidia();
  if (all.status < 0) fail("nvidia-smi failed: {}", words_of(all));
  const std::string table = all.status == 0 ? all.output : query_each_nvidia(listing.output, lacks_one);
  Declared found{.devices = parse_nvidia_smi(listing.output, table)};
  const auto is_dead = [](const auto& row) { return row.second.is_dead; };
  if (lacks_one || std::ranges::any_of(parse_nvidia_table(table), is_dead)) {
    found.problem = "a GPU has failed, and is left out: " + words_of(lacks_one ? listing : all);
  } else if (all.status != 0) {
    found.problem = "nvidia-smi failed: " + words_of(all);
  }
  if (found.devices.empty()) return found;
  const CommandResult processes =
      nvidia_smi({"--query-compute-apps=gpu_uuid,pid,used_memory", "--format=csv,noheader,nounits"});
  if (processes.status == 0) add_nvidia_processes(processes.output, found.devices);
  return found;
}

Devices read_amd_gpus(const Path& root) {
  // By real path, which is bus order, the order in which ROCm numbers the GPUs. Connectors such as
  // card1-DP-1, and a second way to the same device, fall out here.
  std::map<Path, Path> found;
  for (const Path& device : entries_of(root / "sys/bus/pci/drivers/amdgpu")) {
    if (is_amd_gpu(device)) found.emplace(std::filesystem::canonical(device), device);
  }
  for (const Path& card : entries_of(root / "sys/class/drm")) {
    const std::string name = card.filename();
    if (name.starts_with("card") && !contains(name, "-") && is_amd_gpu(card / "device")) {
      found.emplace(std::filesystem::canonical(card / "device"), card / "device");
    }
  }
  Devices devices;
  for (const auto& [real, device] : found) {
    devices.push_back({.kind = "gpu",
                       .model = amd_gpu_model(device),
                       .variable = amd_variable,
                       .id = std::to_string(devices.size()),
                       .memory_bytes = read_count(device / "mem_info_vram_total"),
                       .memory_used_bytes = read_count(device / "mem_info_vram_used"),
                       .utilization = fraction_of_percent(read_count(device / "gpu_busy_percent"))});
  }
  return devices;
}

}  // namespace besd

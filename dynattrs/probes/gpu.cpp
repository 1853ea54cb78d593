#include "dynattrs/probes/gpu.h"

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

std::string nvidia_smi(Strings arguments) {
  arguments.insert(arguments.begin(), "nvidia-smi");
  CommandResult result = run_command({arguments, current_environment(), "", std::chrono::seconds(20)});
  if (result.status != 0) fail("nvidia-smi failed: {}", in_quotes(trim(result.errors + result.output)));
  return std::move(result.output);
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
};

// By UUID. The columns are those that read_nvidia_gpus asks for.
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
  Device whole;  // The GPU listed last. Its MIG slices follow it.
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
      // In MIG mode the whole GPU runs nothing, even before it is cut.
      if (!row.mig_mode) devices.push_back(whole);
    } else if (fields.size() > 1 && fields[0] == "MIG") {
      std::erase_if(devices, [&](const Device& device) { return device.id == whole.id; });
      devices.push_back({"gpu", fmt::format("{}_{}", whole.model, fields[1]), nvidia_variable, uuid});
    }
  }
  tell_sizes_apart(devices);
  return devices;
}

Devices read_nvidia_gpus() {
  try {
    const std::string listing = nvidia_smi({"-L"});
    const std::string table =
        nvidia_smi({"--query-gpu=uuid,memory.total,memory.used,utilization.gpu,mig.mode.current",
                    "--format=csv,noheader,nounits"});
    return parse_nvidia_smi(listing, table);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_such_file_or_directory) return {};
    throw;
  }
}

Devices read_amd_gpus(const Path& root) {
  // By real path, which is bus order, the order in which ROCm numbers them. Connectors such as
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

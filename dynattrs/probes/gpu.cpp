#include "dynattrs/probes/gpu.h"

#include <map>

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
  return value ? MaybeCount(*value << 20) : std::nullopt;
}

std::optional<double> fraction_of_percent(MaybeCount percent) {
  return percent && *percent <= 100 ? std::optional(static_cast<double>(*percent) / 100) : std::nullopt;
}

std::string nvidia_smi(Strings arguments) {
  arguments.insert(arguments.begin(), "nvidia-smi");
  CommandResult result = run_command({arguments, current_environment(), "", std::chrono::seconds(20)});
  if (result.status != 0) fail("nvidia-smi failed: {}", in_quotes(trim(result.errors + result.output)));
  return std::move(result.output);
}

// By vendor and driver: a management controller's VGA is no GPU, and an accelerator's class is not "display".
bool is_amd_gpu(const Path& device) {
  std::error_code no_link;
  return read_value(device / "vendor") == "0x1002" &&
         (std::filesystem::read_symlink(device / "driver", no_link).filename() == "amdgpu" ||
          contains(read_value(device / "uevent"), "DRIVER=amdgpu"));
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
  std::map<std::string_view, std::vector<std::string_view>> rows;
  for (const auto line : lines(table)) {
    if (auto fields = split(line, ","); fields.size() == 5) rows[trim(fields[0])] = std::move(fields);
  }
  Devices devices;
  Device whole;
  for (const auto line : lines(listing)) {
    const std::string uuid(text_between(line, "(UUID: ", ")"));
    if (line.starts_with("GPU ")) {
      whole = {"gpu", short_gpu_model(text_between(line, ": ", " (UUID")), nvidia_variable, uuid};
      if (const auto row = rows.find(uuid); row != rows.end()) {
        whole.memory_bytes = mebibytes(row->second[1]);
        whole.memory_used_bytes = mebibytes(row->second[2]);
        whole.utilization = fraction_of_percent(parse_number<Count>(trim(row->second[3])));
      }
      // In MIG mode the whole GPU runs nothing, even before it is cut.
      if (!rows.contains(uuid) || trim(rows[uuid][4]) != "Enabled") devices.push_back(whole);
    } else if (const auto fields = words(line); fields.size() > 1 && fields[0] == "MIG") {
      std::erase_if(devices, [&](const Device& device) { return device.id == whole.id; });
      devices.push_back({"gpu", fmt::format("{}_{}", whole.model, fields[1]), nvidia_variable, uuid});
    }
  }
  return devices;
}

Devices read_nvidia_gpus() {
  try {
    const std::string listing = nvidia_smi({"-L"});
    return parse_nvidia_smi(
        listing, nvidia_smi({"--query-gpu=uuid,memory.total,memory.used,utilization.gpu,mig.mode.current",
                             "--format=csv,noheader,nounits"}));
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
    const std::string model = unless_empty(short_gpu_model(read_value(device / "product_name")))
                                  .value_or("amd_" + replace_all(read_value(device / "device"), "0x", ""));
    devices.push_back({"gpu", model, amd_variable, std::to_string(devices.size()),
                       read_count(device / "mem_info_vram_total"), read_count(device / "mem_info_vram_used"),
                       fraction_of_percent(read_count(device / "gpu_busy_percent"))});
  }
  return devices;
}

}  // namespace besd

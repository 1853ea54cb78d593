#include "dynattrs/model/node.h"

#include <algorithm>
#include <cmath>

namespace besd {

MaybeCount Inventory::virtual_memory_bytes() const {
  if (!memory_bytes || !swap_bytes) return std::nullopt;
  return *memory_bytes + *swap_bytes;
}

void Inventory::normalise() {
  // JSDL cannot say "aarch64" or "riscv64", so the real name travels as a trait.
  if (!architecture.empty() && jsdl_architecture(architecture) != architecture)
    traits.push_back(architecture);
  if (!os.empty() && !same_ignoring_case(jsdl_os(os), os)) traits.push_back(os);
  std::ranges::sort(traits);
  traits.erase(std::unique(traits.begin(), traits.end()), traits.end());

  std::ranges::sort(resources);
  std::vector<Resource> merged;
  for (const Resource& resource : resources) {
    const bool repeat =
        !merged.empty() && merged.back().kind == resource.kind && merged.back().model == resource.model;
    if (repeat) {
      merged.back().count += resource.count;
      merged.back().memory_bytes = std::min(merged.back().memory_bytes, resource.memory_bytes);
    } else {
      merged.push_back(resource);
    }
  }
  resources = std::move(merged);
}

Count Allocation::processors_reserved(Time until) const {
  Count now = 0;
  Count most_later = 0;
  for (const Reserved& one : reserved) {
    if (!one.from) {
      now += one.processors;
    } else if (*one.from < until) {
      most_later = std::max(most_later, one.processors);
    }
  }
  return std::max(now, most_later);
}

std::string jsdl_architecture(std::string_view architecture) {
  static const Strings known{"sparc", "powerpc", "x86", "x86_32", "x86_64", "parisc", "mips", "ia64", "arm"};
  if (contains(known, architecture)) return std::string(architecture);
  if (architecture == "aarch64" || architecture.starts_with("arm")) return "arm";
  if (architecture.starts_with("ppc")) return "powerpc";
  if (architecture == "i386" || architecture == "i686") return "x86_32";
  return "other";
}

std::string jsdl_os(std::string_view os) {
  for (const char* known :
       {"LINUX", "FreeBSD", "NetBSD", "OpenBSD", "MACOS", "AIX", "Solaris", "SunOS", "HPUX", "WINNT"}) {
    if (same_ignoring_case(os, known)) return known;
  }
  return "other";
}

std::string kernel_series(std::string_view release) {
  const auto parts = words(release, ".-+");
  if (parts.size() < 2) return std::string(release);
  return std::string(parts[0]) + "." + std::string(parts[1]);
}

double round_measure(double value) { return std::round(value * 1e4) / 1e4; }

bool is_node_name(std::string_view name) {
  if (name.empty() || name.size() > 255) return false;
  if (name[0] == '-' || name[0] == '.') return false;
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  return std::ranges::all_of(name, allowed);
}

}  // namespace besd

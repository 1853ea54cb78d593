// Generic resources. A GPU is given whole or in shares (shards, or MPS), and never both.
#include <algorithm>
#include <set>

#include "service/execution/slurm/slurm_output.h"

namespace besd {

namespace {

struct GresItem {
  Resource resource;
  std::string_view detail;  // What stands in the item's parentheses.
};

// "2", or "4K".
MaybeCount gres_count(std::string_view text) {
  const size_t unit = std::string_view("KMGTP").find(text.back());
  if (unit == std::string_view::npos) return parse_number<Count>(text);
  const auto count = parse_number<Count>(text.substr(0, text.size() - 1));
  if (!count) return std::nullopt;
  return *count << (10 * (unit + 1));
}

// Commas in parentheses separate nothing.
std::vector<std::string_view> split_items(std::string_view text) {
  std::vector<std::string_view> items;
  size_t start = 0;
  bool is_inside = false;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ',' && !is_inside)) {
      items.push_back(text.substr(start, i - start));
      start = i + 1;
    } else if (text[i] == '(' || text[i] == ')') {
      is_inside = text[i] == '(';
    }
  }
  return items;
}

std::vector<GresItem> parse_items(std::string_view text) {
  std::vector<GresItem> items;
  for (std::string_view item : split_items(text)) {
    std::string_view detail;
    if (const size_t open = item.rfind('('); open != std::string_view::npos && item.ends_with(')')) {
      detail = item.substr(open + 1, item.size() - open - 2);
      item = item.substr(0, open);
    }
    auto parts = words(item, ":");
    std::erase(parts, "no_consume");
    std::erase(parts, "(null)");
    if (parts.empty()) continue;
    const MaybeCount count = gres_count(parts.back());
    if (count && parts.size() > 1) parts.pop_back();
    if (count == 0U) continue;
    const std::string model = parts.size() > 1 ? printable(parts[1]) : "";
    items.push_back({{printable(parts[0]), model, count.value_or(1)}, detail});
  }
  return items;
}

bool is_share(const Resource& resource) { return resource.kind == "shard" || resource.kind == "mps"; }

// A site may name a model in one place and not in another.
bool may_be_same_model(const Resource& one, const Resource& other) {
  return one.model.empty() || other.model.empty() || one.model == other.model;
}

// Shares that are in use, and on how many GPUs.
struct Sharing {
  Count gpus = 0;
  MaybeCount shares;  // 22.05 does not say.
};

// 22.05 prints "shard:a100:2(IDX:0-1)", which counts GPUs. Later releases print
// "shard:a100:6(3/4,3/4,0/4,-/4)".
Sharing sharing_in(const GresItem& item) {
  if (item.detail.starts_with("IDX:")) return {item.resource.count};
  if (item.detail.empty()) return {item.resource.count, item.resource.count};
  const auto is_used = [](std::string_view gpu) { return parse_number<Count>(split(gpu, "/").front()) > 0U; };
  return {static_cast<Count>(std::ranges::count_if(split(item.detail, ","), is_used)), item.resource.count};
}

class Tally {
 public:
  explicit Tally(const std::vector<Resource>& present) : present_(present), taken_(present.size()) {}

  // Spreads the count of `used` over the node's resources that have its kind and may have its model.
  void take(const Resource& used) {
    Count left = used.count;
    for (size_t i = 0; i < present_.size(); ++i) {
      if (present_[i].kind != used.kind || !may_be_same_model(present_[i], used)) continue;
      const Count share = std::min(left, present_[i].count - taken_[i]);
      taken_[i] += share;
      left -= share;
    }
  }

  // Takes all the shares of `kind` that `gpus` GPUs of `model` have.
  void take_shares_of(const std::string& kind, const std::string& model, Count gpus) {
    for (const Resource& shares : present_) {
      if (shares.kind != kind || !may_be_same_model(shares, {kind, model})) continue;
      const Count holders = gpus_under(shares);
      if (holders > 0) take({kind, model, (gpus * shares.count + holders - 1) / holders});
    }
  }

  const std::vector<Count>& taken() const { return taken_; }

 private:
  Count gpus_under(const Resource& shares) const {
    Count gpus = 0;
    for (const Resource& one : present_) {
      if (one.kind == "gpu" && may_be_same_model(one, shares)) gpus += one.count;
    }
    return gpus;
  }

  const std::vector<Resource>& present_;
  std::vector<Count> taken_;
};

}  // namespace

std::vector<Resource> parse_gres(std::string_view text) {
  std::vector<Resource> resources;
  for (GresItem& item : parse_items(text)) resources.push_back(std::move(item.resource));
  return resources;
}

Resource gpus_in_request(std::string_view text) {
  Resource gpus{.kind = "gpu"};
  if (!contains(text, "gpu")) return gpus;
  const std::string plain = replace_all(replace_all(replace_all(text, "gres/", ""), "gres:", ""), "=", ":");
  std::set<std::string> models;
  for (const Resource& resource : parse_gres(plain)) {
    if (resource.kind != "gpu") continue;
    gpus.count += resource.count;
    if (!resource.model.empty()) models.insert(resource.model);
  }
  gpus.model = join({models.begin(), models.end()}, "+");
  return gpus;
}

std::vector<Count> resources_taken(const std::vector<Resource>& present, std::string_view used) {
  Tally tally(present);
  for (const GresItem& item : parse_items(used)) {
    const auto& [kind, model, count, memory] = item.resource;
    if (is_share(item.resource)) {
      const Sharing sharing = sharing_in(item);
      tally.take({"gpu", model, sharing.gpus});
      if (sharing.shares) tally.take({kind, model, *sharing.shares});
      // With no count, none of a shared GPU's shares can be promised.
      if (!sharing.shares) tally.take_shares_of(kind, model, sharing.gpus);
      continue;
    }
    tally.take(item.resource);
    if (kind != "gpu") continue;
    tally.take_shares_of("shard", model, count);
    tally.take_shares_of("mps", model, count);
  }
  return tally.taken();
}

}  // namespace besd

#include "common/settings_file.h"

#include <set>

#include <toml++/toml.h>

#include "common/failure.h"

namespace besd {

struct TomlFile {
  Path path;
  toml::table root;
  toml::table empty;
  std::set<const toml::node*> asked_for;
};

namespace {

void refuse_unknown_in(const TomlFile& file, const toml::node& node, const std::string& prefix) {
  if (const auto* array = node.as_array()) {
    for (const auto& item : *array) refuse_unknown_in(file, item, prefix);
  }
  if (!node.is_table()) return;
  for (const auto& [key, value] : *node.as_table()) {
    const std::string name = prefix + std::string(key.str());
    if (!file.asked_for.contains(&value)) {
      fail("{}:{}: unknown setting {}", file.path.string(), key.source().begin.line, in_quotes(name));
    }
    refuse_unknown_in(file, value, name + ".");
  }
}

}  // namespace

struct SettingsTable::Place {
  std::shared_ptr<TomlFile> file;
  const toml::table* table;
  std::string prefix;

  // Also records that the key is known.
  const toml::node* find(std::string_view key) const {
    const toml::node* node = table->get(key);
    file->asked_for.insert(node);
    return node;
  }
  Path from_its_folder(const std::string& name) const {
    return (std::filesystem::absolute(file->path).parent_path() / name).lexically_normal();
  }
  SettingsTable below(std::string_view key, const toml::table* inner) const {
    return SettingsTable(std::make_shared<Place>(Place{file, inner, fmt::format("{}{}.", prefix, key)}));
  }
};

SettingsTable SettingsTable::load(const Path& file) {
  auto loaded = std::make_shared<TomlFile>();
  loaded->path = file;
  try {
    loaded->root = toml::parse(read_file(file));
  } catch (const toml::parse_error& error) {
    fail("{}:{}: {} (the file must be TOML, saved as UTF-8)", file.string(), error.source().begin.line,
         error.description());
  }
  return SettingsTable(std::make_shared<Place>(Place{loaded, &loaded->root, ""}));
}

SettingsTable SettingsTable::table(std::string_view key) const {
  const toml::node* node = place_->find(key);
  if (node == nullptr) return place_->below(key, &place_->file->empty);
  if (!node->is_table()) refuse(key, "must be a [table]");
  return place_->below(key, node->as_table());
}

std::vector<SettingsTable> SettingsTable::tables(std::string_view key) const {
  std::vector<SettingsTable> found;
  const toml::node* node = place_->find(key);
  if (node == nullptr) return found;
  if (!node->is_array()) refuse(key, "must be a list of [[tables]]");
  for (const auto& item : *node->as_array()) {
    if (!item.is_table()) refuse(key, "must be a list of [[tables]]");
    found.push_back(place_->below(key, item.as_table()));
  }
  return found;
}

Strings SettingsTable::keys() const {
  Strings names;
  for (const auto& entry : *place_->table) names.emplace_back(entry.first.str());
  return names;
}

bool SettingsTable::has(std::string_view key) const { return place_->table->contains(key); }

void SettingsTable::get(std::string_view key, std::string& target) const {
  const toml::node* node = place_->find(key);
  if (node == nullptr) return;
  if (!node->is_string()) refuse(key, "must be text in quotes");
  target = node->as_string()->get();
}

void SettingsTable::get(std::string_view key, Strings& target) const {
  const toml::node* node = place_->find(key);
  if (node == nullptr) return;
  constexpr std::string_view wanted = R"(must be a list of text, such as ["a", "b"])";
  if (!node->is_array()) refuse(key, wanted);
  target.clear();
  for (const auto& item : *node->as_array()) {
    if (!item.is_string()) refuse(key, wanted);
    target.push_back(item.as_string()->get());
  }
}

void SettingsTable::get_command(std::string_view key, Strings& target) const {
  const toml::node* node = place_->find(key);
  if (node == nullptr) return;
  if (node->is_string()) {
    const auto parts = words(node->as_string()->get());
    target.assign(parts.begin(), parts.end());
    if (node->as_string()->get().find_first_of("'\"|<>;&$") != std::string::npos)
      refuse(key, R"(is not given to a shell; write it as a list, such as ["sh", "-c", "..."])");
  } else {
    get(key, target);
  }
  if (target.empty()) refuse(key, "must name a program");
  if (contains(target.front(), "/")) target.front() = place_->from_its_folder(target.front());
}

void SettingsTable::get(std::string_view key, bool& target) const {
  const toml::node* node = place_->find(key);
  if (node == nullptr) return;
  if (!node->is_boolean()) refuse(key, "must be true or false, without quotes");
  target = node->as_boolean()->get();
}

void SettingsTable::get(std::string_view key, Path& target) const {
  if (!has(key)) return;
  target = place_->from_its_folder(required(key));
}

void SettingsTable::get(std::string_view key, double& target, double least, double most) const {
  const toml::node* node = place_->find(key);
  if (node == nullptr) return;
  const auto value = node->value<double>();
  const bool in_range = value && *value >= least && *value <= most;  // False for nan, which TOML allows.
  if (!in_range) refuse(key, fmt::format("must be a number from {} to {}", least, most));
  target = *value;
}

void SettingsTable::get(std::string_view key, std::int64_t& target, std::int64_t least,
                        std::int64_t most) const {
  const toml::node* node = place_->find(key);
  if (node == nullptr) return;
  const auto value = node->is_number() ? node->value<std::int64_t>() : std::nullopt;
  if (!value || *value < least || *value > most)
    refuse(key, fmt::format("must be a whole number from {} to {}", least, most));
  target = *value;
}

std::string SettingsTable::required(std::string_view key) const {
  std::string value;
  get(key, value);
  if (value.empty()) refuse(key, "is required, and cannot be empty");
  return value;
}

void SettingsTable::refuse(std::string_view key, std::string_view problem) const {
  const toml::node* node = place_->table->get(key);
  if (node == nullptr) node = place_->table;  // A missing key is reported at its table's line.
  const auto line = node->source().begin.line;
  fail("{}:{}: {}{} {}", place_->file->path.string(), std::max(line, 1U), place_->prefix, key, problem);
}

void SettingsTable::refuse_unknown_keys() const { refuse_unknown_in(*place_->file, *place_->table, ""); }

}  // namespace besd

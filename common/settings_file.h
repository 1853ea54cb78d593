// Settings are read from TOML files. A key that nothing asks for is an error, so a misspelt setting
// never goes unnoticed.
#pragma once

#include <cstdint>
#include <memory>

#include "common/files.h"
#include "common/names.h"

namespace besd {

// A table of a TOML file. Each error names the file and the line. A getter leaves its target
// alone if the key is absent, so defaults live in the structures that are filled.
// The tables of one file share a record of the keys asked for, so only one thread may read them.
class SettingsTable {
 public:
  static SettingsTable load(const Path& file);

  // An empty table if the key is absent.
  SettingsTable table(std::string_view key) const;
  std::vector<SettingsTable> tables(std::string_view key) const;
  Strings keys() const;
  bool has(std::string_view key) const;

  void get(std::string_view key, std::string& target) const;
  void get(std::string_view key, Strings& target) const;
  // A list of words, or one text with spaces between them. A relative path to the program starts from the
  // file's folder.
  void get_command(std::string_view key, Strings& target) const;
  void get(std::string_view key, bool& target) const;
  // A relative path starts from the file's folder.
  void get(std::string_view key, Path& target) const;
  void get(std::string_view key, double& target, double least, double most) const;
  void get(std::string_view key, std::int64_t& target, std::int64_t least = 1,
           std::int64_t most = 1'000'000'000) const;
  template <class Enum>
    requires std::is_enum_v<Enum>
  void get(std::string_view key, Enum& target) const {
    std::string name = name_of(target);
    get(key, name);
    const auto value = from_name<Enum>(name);
    if (!value) refuse(key, "must be one of: " + all_names<Enum>());
    target = *value;
  }
  std::string required(std::string_view key) const;

  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;
  // Call last, on the file's top table: refuses any key that nothing asked for.
  void refuse_unknown_keys() const;

 private:
  struct Place;
  explicit SettingsTable(std::shared_ptr<const Place> place) : place_(std::move(place)) {}
  std::shared_ptr<const Place> place_;
};

}  // namespace besd

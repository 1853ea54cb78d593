#include "client/profile_file.h"

#include "client/connection.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

bool opens_profile(std::string_view line, const std::string& profile) {
  const std::string header = replace_all(line.substr(0, line.find(']')), " ", "");
  const std::string name = replace_all(profile, " ", "");
  return contains(Strings{"[profiles." + name, "[profiles.\"" + name + "\"", "[profiles.'" + name + "'"},
                  trim(header));
}

// Comments stay, since the comments at a table's end are about the next table. The lines with the site's
// names are added to `site_names`.
std::string without_profile(const std::string& text, const std::string& profile, std::string& site_names) {
  std::string kept;
  bool is_inside = false;
  for (const auto line : lines(text)) {
    const std::string_view content = trim(line);
    if (content.starts_with('[')) is_inside = opens_profile(content, profile);
    if (!is_inside || content.starts_with('#')) kept += std::string(line) + "\n";
    if (is_inside && site_name_called(trim(split(content, "=").front())) != nullptr)
      site_names += std::string(line) + "\n";
  }
  return std::string(trim(kept));
}

bool has_default(const Path& path) {
  if (!std::filesystem::exists(path)) return false;
  const SettingsTable file = SettingsTable::load(path);
  return file.has("profile") || file.has("endpoint");
}

}  // namespace

// A link, as into a folder of dotfiles, is followed and not replaced.
ProfileFile::ProfileFile(const Path& path, std::string profile)
    : path_(std::filesystem::weakly_canonical(std::filesystem::absolute(path))),
      profile_(std::move(profile)) {
  make_folder(path_.parent_path());
  std::filesystem::remove(write_draft({.endpoint = "https://localhost"}));
}

// TOML's strings are JSON's.
Path ProfileFile::write_draft(const ClientSettings& settings) const {
  std::string text = has_default(path_) ? "" : fmt::format("profile = {}\n", json_text(profile_));
  std::string site_names;
  if (std::filesystem::exists(path_)) text += without_profile(read_file(path_), profile_, site_names) + "\n";
  text += fmt::format("\n[profiles.{}]\n", json_text(profile_));
  text += fmt::format("endpoint = {}\ntoken = {}\n", json_text(settings.endpoint), json_text(settings.token));
  if (!settings.ca_pem.empty()) text += fmt::format("ca_pem = {}\n", json_text(settings.ca_pem));
  text += site_names;

  Path draft = path_.string() + ".new";
  write_file_atomically(draft, text);
  try {
    read_client_settings(draft, profile_);
  } catch (const std::runtime_error& error) {
    std::filesystem::remove(draft);
    fail("{} cannot take the profile {}, and was not changed: {}", path_.string(), in_quotes(profile_),
         error.what());
  }
  return draft;
}

bool ProfileFile::save(const ClientSettings& settings) const {
  std::filesystem::rename(write_draft(settings), path_);
  std::string usual;
  SettingsTable::load(path_).get("profile", usual);
  return usual == profile_;
}

}  // namespace besd

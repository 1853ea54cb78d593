// The tokens that have been made. Of a secret, only its SHA-256 is kept: a secret has 256 random bits, so a
// slow hash would add nothing. Only the service changes the file, so it is read once.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "common/files.h"
#include "service/model/activity/access_token.h"

namespace besd {

struct StoredToken {
  AccessToken token;
  std::string evidence;  // Of its maker's Grounds.
};

// From the fields of a line of the file. Throws if they are damaged.
StoredToken token_in(const Strings& record, const Path& file);

// Any thread may call it, and no reader waits for the disk.
class TokenFile {
 public:
  using ByHash = std::map<std::string, std::shared_ptr<const StoredToken>>;

  explicit TokenFile(const Path& state, const char* name = "tokens");

  // Null if there is none. It may have expired.
  std::shared_ptr<const StoredToken> find(std::string_view secret) const;
  std::shared_ptr<const StoredToken> with_id(const std::string& id) const;
  // The SHA-256 of a secret, from its first digits.
  std::optional<std::string> hash_starting_with(const std::string& start) const;
  // The oldest first.
  std::vector<AccessToken> unexpired() const;
  // Gives the secret. Nothing if the owner already has `most` that have not expired.
  std::optional<std::string> add(const StoredToken& stored, size_t most);
  void remove(const std::string& id);
  void remove_where(const std::function<bool(const AccessToken&)>& is_unwanted);

 private:
  std::shared_ptr<const ByHash> current() const;
  void change(const std::function<void(ByHash&)>& edit);

  const Path file_;
  std::mutex change_mutex_;   // Held from reading the tokens until their replacement stands.
  mutable std::mutex mutex_;  // Guards tokens_, which is replaced whole and never changed.
  std::shared_ptr<const ByHash> tokens_;
};

}  // namespace besd

#include "service/protocols/auth/passwords.h"

#include <crypt.h>
#include <openssl/crypto.h>

#include "common/failure.h"
#include "common/process.h"
#include "service/protocols/auth/grid_map.h"

namespace besd {

namespace {

void check_user_name(const std::string& name) {
  if (!is_account_name(name))
    fail("{} cannot be a name: use letters, digits, spaces and . _ - @ \\ + ^ $ '", in_quotes(name));
}

std::string hash_with(const std::string& password, const char* setting) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* hash = crypt_rn(password.c_str(), setting, scratch.get(), sizeof(crypt_data));
  return hash != nullptr ? hash : "";
}

std::string new_hash(const std::string& password) {
  std::array<char, CRYPT_GENSALT_OUTPUT_SIZE> salt{};
  const char* setting = crypt_gensalt_rn(nullptr, 0, nullptr, 0, salt.data(), salt.size());
  return hash_with(password, setting);
}

}  // namespace

void set_password(const UserTable& users, const std::string& name, const std::string& password,
                  const std::string& account, bool administrator) {
  check_user_name(name);
  if (!account.empty()) check_user_name(account);
  const std::string hash = new_hash(password);
  if (password.empty() || clean_text(password) != password || hash.empty())
    fail("the password must be 1 to {} bytes of UTF-8 text, on standard input",
         CRYPT_MAX_PASSPHRASE_SIZE - 1);
  users.save(name, {hash, account, administrator});
}

bool matches_hash(const std::string& password, const std::string& hash) {
  if (hash.empty()) {
    // The same work is done for an unknown user, so that the time taken does not show who exists.
    new_hash(password);
    return false;
  }
  const std::string computed = hash_with(password, hash.c_str());
  if (computed.size() != hash.size()) return false;
  return CRYPTO_memcmp(computed.data(), hash.data(), hash.size()) == 0;
}

bool pam_accepts(const std::string& service, const Path& folder, const std::string& name,
                 const std::optional<std::string>& password, const std::string& source) {
  const Strings arguments{
      sibling_program("bes-pam"), password ? "password" : "account", service, folder, name, source};
  const CommandResult result = run_command({.arguments = arguments,
                                            .environment = current_environment(),
                                            .input = password.value_or(""),
                                            .is_input_secret = true});
  if (result.status != 0 && result.status != 1)
    fail("PAM cannot be asked with the service {}: {}", in_quotes(service), trim(result.errors));
  return result.status == 0;
}

}  // namespace besd

#include "service/protocols/auth/passwords.h"

#include <cstring>

#include <crypt.h>
#include <openssl/crypto.h>
#include <security/pam_appl.h>

#include "common/failure.h"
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

int answer_prompts(int count, const pam_message** prompts, pam_response** answers, void* password) {
  // PAM frees the answers.
  *answers = static_cast<pam_response*>(calloc(count, sizeof(pam_response)));
  if (*answers == nullptr) return PAM_BUF_ERR;
  for (int i = 0; i < count; ++i) {
    if (prompts[i]->msg_style == PAM_PROMPT_ECHO_OFF)
      (*answers)[i].resp = strdup(static_cast<const char*>(password));
  }
  return PAM_SUCCESS;
}

// PAM would sleep after a failure, holding up everyone else's login. The throttle does that job.
void no_delay(int /*status*/, unsigned /*microseconds*/, void* /*data*/) {}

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
  std::string answer = password.value_or("");
  const pam_conv conversation{answer_prompts, answer.data()};
  pam_handle_t* handle = nullptr;
  int status = pam_start_confdir(service.c_str(), name.c_str(), &conversation,
                                 folder.empty() ? nullptr : folder.c_str(), &handle);
  if (status != PAM_SUCCESS) fail("PAM cannot start the service {}", in_quotes(service));
  pam_set_item(handle, PAM_RHOST, source.c_str());
  pam_set_item(handle, PAM_FAIL_DELAY, reinterpret_cast<const void*>(no_delay));
  if (password) status = pam_authenticate(handle, PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK);
  if (status == PAM_SUCCESS) status = pam_acct_mgmt(handle, PAM_SILENT);
  pam_end(handle, status);
  return status == PAM_SUCCESS;
}

}  // namespace besd

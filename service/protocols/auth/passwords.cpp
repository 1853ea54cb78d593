#include "service/protocols/auth/passwords.h"

#include <algorithm>
#include <cstring>

#include <crypt.h>
#include <openssl/crypto.h>
#include <security/pam_appl.h>

#include "common/failure.h"
#include "service/protocols/auth/grid_map.h"
#include "service/protocols/auth/record_file.h"

namespace besd {

namespace {

constexpr size_t user_fields = 4;  // Name, hash, role, account.

std::string hash_with(const std::string& password, const char* setting) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* hash = crypt_rn(password.c_str(), setting, scratch.get(), sizeof(crypt_data));
  return hash != nullptr ? hash : "";
}

std::string new_hash(const std::string& password) {
  std::array<char, CRYPT_GENSALT_OUTPUT_SIZE> salt{};
  return hash_with(password, crypt_gensalt_rn(nullptr, 0, nullptr, 0, salt.data(), salt.size()));
}

int answer_prompts(int count, const pam_message** prompts, pam_response** answers, void* password) {
  // PAM frees these.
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

std::map<std::string, PasswordUser> UserFile::load() const {
  std::map<std::string, PasswordUser> users;
  for (const Strings& record : read_records(file_, user_fields))
    users[record[0]] = {record[1], record[3], record[2] == "administrator"};
  return users;
}

void UserFile::save(const std::string& name, const std::string& password, const std::string& account,
                    bool administrator) const {
  for (const auto& text : {name, account.empty() ? name : account}) {
    if (!is_account_name(text))
      fail("{} cannot be a name: use letters, digits, '.', '_', '-' and '@'", in_quotes(text));
  }
  const std::string hash = new_hash(password);
  if (password.empty() || clean_text(password) != password || hash.empty())
    fail("the password must be 1 to {} bytes of UTF-8 text, on standard input",
         CRYPT_MAX_PASSPHRASE_SIZE - 1);
  change_records(file_, user_fields, [&](Records& records) {
    const auto known =
        std::ranges::find_if(records, [&](const Strings& record) { return record[0] == name; });
    Strings& record = known != records.end() ? *known : records.emplace_back(Strings{name, "", "user", ""});
    record[1] = hash;
    if (administrator) record[2] = "administrator";
    if (!account.empty()) record[3] = account;
  });
}

bool UserFile::remove(const std::string& name) const {
  bool removed = false;
  change_records(file_, user_fields, [&](Records& records) {
    removed = std::erase_if(records, [&](const Strings& record) { return record[0] == name; }) > 0;
  });
  return removed;
}

bool matches_hash(const std::string& password, const std::string& hash) {
  const std::string computed = hash.empty() ? new_hash(password) : hash_with(password, hash.c_str());
  return !hash.empty() && computed.size() == hash.size() &&
         CRYPTO_memcmp(computed.data(), hash.data(), hash.size()) == 0;
}

bool pam_accepts(const std::string& service, const Path& folder, const std::string& name,
                 const std::string& password, const std::string& source) {
  const pam_conv conversation{answer_prompts, const_cast<char*>(password.c_str())};
  pam_handle_t* handle = nullptr;
  int status = pam_start_confdir(service.c_str(), name.c_str(), &conversation,
                                 folder.empty() ? nullptr : folder.c_str(), &handle);
  if (status != PAM_SUCCESS) fail("PAM cannot start the service {}", in_quotes(service));
  pam_set_item(handle, PAM_RHOST, source.c_str());
  pam_set_item(handle, PAM_FAIL_DELAY, reinterpret_cast<const void*>(no_delay));
  status = pam_authenticate(handle, PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK);
  if (status == PAM_SUCCESS) status = pam_acct_mgmt(handle, PAM_SILENT);
  pam_end(handle, status);
  return status == PAM_SUCCESS;
}

}  // namespace besd

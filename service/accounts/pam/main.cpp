// bes-pam: asks the machine's PAM about one login, for besd. PAM loads the site's modules, which need the
// machine's own libraries. In besd they would meet the libraries that besd carries, so they get a process.
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <security/pam_appl.h>
#include <sys/prctl.h>

namespace {

constexpr const char* usage = R"(Asks PAM about one login. besd starts it.
Usage: bes-pam (password | account) SERVICE FOLDER NAME SOURCE

With "password", it reads the password from standard input. An empty FOLDER is the system's.
It exits with 0 if PAM accepts the login, with 1 if PAM refuses it, and with 2 if PAM cannot be asked.
)";

struct Question {
  bool has_password;
  std::string service;
  std::string folder;
  std::string name;
  std::string source;
};

[[noreturn]] void give_up(const std::string& why) {
  std::cerr << why << '\n';
  std::exit(2);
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

// PAM would sleep after a failure, holding up everyone else's login. besd's throttle does that job.
void no_delay(int /*status*/, unsigned /*microseconds*/, void* /*data*/) {}

int start_pam(const Question& question, const pam_conv* conversation, pam_handle_t** handle) {
  const char* service = question.service.c_str();
  if (question.folder.empty()) return pam_start(service, question.name.c_str(), conversation, handle);
  // Looked up by name, so that this program also loads where PAM lacks the function.
  using StartInFolder = int (*)(const char*, const char*, const pam_conv*, const char*, pam_handle_t**);
  const auto start_in_folder = reinterpret_cast<StartInFolder>(dlsym(RTLD_DEFAULT, "pam_start_confdir"));
  if (start_in_folder == nullptr)
    give_up("accounts.pam_folder needs PAM 1.4; remove the key, and put the rules in /etc/pam.d");
  return start_in_folder(service, question.name.c_str(), conversation, question.folder.c_str(), handle);
}

bool pam_accepts(const Question& question) {
  std::string password(std::istreambuf_iterator<char>(std::cin), {});
  const pam_conv conversation{answer_prompts, password.data()};
  pam_handle_t* handle = nullptr;
  int status = start_pam(question, &conversation, &handle);
  if (status != PAM_SUCCESS) give_up(pam_strerror(handle, status));
  pam_set_item(handle, PAM_RHOST, question.source.c_str());
  pam_set_item(handle, PAM_FAIL_DELAY, reinterpret_cast<const void*>(no_delay));
  if (question.has_password) status = pam_authenticate(handle, PAM_SILENT | PAM_DISALLOW_NULL_AUTHTOK);
  if (status == PAM_SUCCESS) status = pam_acct_mgmt(handle, PAM_SILENT);
  pam_end(handle, status);
  return status == PAM_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
  // Keeps the account's other processes away from the password.
  prctl(PR_SET_DUMPABLE, 0);
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 1 && (words[0] == "--help" || words[0] == "--version")) {
    std::cout << (words[0] == "--help" ? usage : "bes-pam " BESD_VERSION "\n");
    return 0;
  }
  if (words.size() != 5 || (words[0] != "password" && words[0] != "account")) give_up(usage);
  return pam_accepts({words[0] == "password", words[1], words[2], words[3], words[4]}) ? 0 : 1;
}

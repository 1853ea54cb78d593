#include "service/daemon/state_folder.h"

#include <thread>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include "common/accounts.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

constexpr std::chrono::days renew_within(30);
constexpr const char* administrator_login = "admin";

bool needs_issuing(const Path& certificate) {
  return !std::filesystem::exists(certificate) ||
         expiry_of(load_certificates(certificate).front().get()) < current_time() + renew_within;
}

bool listens_everywhere(const Settings& settings) {
  return settings.host == "0.0.0.0" || settings.host == "::";
}

void provide_server_certificate(const Settings& settings, const Authority& authority) {
  Strings names{"localhost", "127.0.0.1", "::1"};
  for (const auto& name : {host_name(), listens_everywhere(settings) ? "" : settings.host,
                           Uri::parse(settings.public_url).host}) {
    if (!name.empty() && !contains(names, name)) names.push_back(name);
  }
  const Path issued_for = settings.state / "server.names";
  if (!needs_issuing(settings.server_certificate()) && try_read_file(issued_for) == join(names, "\n")) return;
  std::filesystem::remove(issued_for);
  authority.issue_for_server(names).save(settings.state / "server");
  write_file_atomically(issued_for, join(names, "\n"));
}

// A process that a killed besd was just starting shares its lock for a moment, so we wait a little.
void take_lock(const Descriptor& lock, const Path& state) {
  const SteadyTime give_up = steady_now() + 2s;
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) {
      fail(
          "the state folder {} cannot be locked ({}); its file system may not have flock, so put it on a "
          "local disk",
          state.string(), std::generic_category().message(errno));
    }
    if (steady_now() > give_up)
      fail("another besd is already using the state folder {}; stop it, or give another --state",
           state.string());
    std::this_thread::sleep_for(20ms);
  }
}

}  // namespace

std::optional<std::string> problem_with_file_system(const Path& state) {
  // The kernel's numbers for them. Lustre and GPFS are not in its headers.
  static const std::map<std::uint32_t, const char*> shared_kinds{
      {NFS_SUPER_MAGIC, "NFS"},     {CIFS_SUPER_MAGIC, "SMB"}, {SMB2_SUPER_MAGIC, "SMB"},
      {CEPH_SUPER_MAGIC, "CephFS"}, {0x0BD00BD0, "Lustre"},    {0x47504653, "GPFS"}};
  struct statfs status{};
  checked(statfs(state.c_str(), &status), "cannot look at", state.native());
  const auto kind = shared_kinds.find(static_cast<std::uint32_t>(status.f_type));
  if (kind == shared_kinds.end()) return std::nullopt;
  return fmt::format(
      "the state folder {} lies on {}, where SQLite's write-ahead log is not safe; move it to a local "
      "disk with service.state, and keep only jobs.folder on the shared one",
      state.string(), kind->second);
}

Descriptor claim_state_folder(const Settings& settings) {
  make_folder(settings.state);
  Descriptor lock = open_file(settings.state / "lock", O_RDWR | O_CREAT);
  take_lock(lock, settings.state);
  if (const auto problem = problem_with_file_system(settings.state)) log_warning("{}", *problem);
  for (const char* folder : {"running", "staging"}) make_folder(settings.state / folder);
  if (!settings.auth.several_accounts) make_folder(settings.service.jobs_folder);
  return lock;
}

std::string provision(const Settings& settings) {
  const Authority authority(settings.state);
  authority.create_if_missing();
  if (settings.certificate.empty()) provide_server_certificate(settings, authority);
  if (needs_issuing(settings.state / "admin.crt")) {
    authority.issue(Subject::parse("/O=besd/CN=admin"), Role::administrator, 825)
        .save(settings.state / "admin");
  }
  // Kept apart from client.toml, which is written anew at each start.
  const Path password_file = settings.state / "admin.password";
  if (!std::filesystem::exists(password_file)) {
    const std::string password = random_token();
    const UserFile users(settings.state);
    if (!users.load().contains(administrator_login)) users.save(administrator_login, password, "", true);
    write_file_atomically(password_file, password);
  }
  return read_file(password_file);
}

std::string local_endpoint(const Settings& settings, int port) {
  if (!settings.public_url.empty()) return settings.public_url + "/bes";
  std::string host = settings.host;
  // A site's certificate is for the machine's name, and ours is for loopback too.
  if (listens_everywhere(settings)) host = settings.certificate.empty() ? "127.0.0.1" : host_name();
  return fmt::format("https://{}:{}/bes", contains(host, ":") ? "[" + host + "]" : host, port);
}

void write_client_settings(const Settings& settings, int port, const std::string& password) {
  const Path authority =
      settings.certificate.empty() ? Authority(settings.state).certificate_file() : settings.auth.ca_folder;
  const std::vector<std::pair<const char*, std::string>> keys{{"endpoint", local_endpoint(settings, port)},
                                                              {"ca", authority},
                                                              {"cert", settings.state / "admin.crt"},
                                                              {"key", settings.state / "admin.key"},
                                                              {"user", administrator_login},
                                                              {"password", password}};
  std::string text;
  for (const auto& [key, value] : keys) {
    // TOML's strings are JSON's.
    if (!value.empty()) text += fmt::format("{} = {}\n", key, json_text(value));
  }
  try {
    write_file_atomically(settings.state / "client.toml", text);
  } catch (const std::system_error& error) {
    log_warning("{}", error.what());  // With the disk full, reads must still be served.
  }
}

}  // namespace besd

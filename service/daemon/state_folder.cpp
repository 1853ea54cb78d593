#include "service/daemon/state_folder.h"

#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include "common/accounts.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "common/json.h"
#include "service/daemon/backing_up.h"

namespace besd {

namespace {

// Earlier than "besd check" warns.
constexpr std::chrono::days renew_within(45);
constexpr const char* administrator_login = "admin";

Time renewal_time_of(const Path& certificate) {
  return expiry_of(load_certificates(certificate).front().get()) - renew_within;
}

void save_own(const IssuedPair& pair, const Path& prefix) {
  pair.save(prefix);
  const X509* certificate = pair.certificate.get();
  log_info("audit: issue certificate {} for \"{}\", until {}, by the service itself", serial_of(certificate),
           subject_of(certificate).text(), format_time(expiry_of(certificate)));
}

bool needs_issuing(const Path& certificate) {
  return !std::filesystem::exists(certificate) || renewal_time_of(certificate) <= current_time();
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
  save_own(authority.issue_for_server(names), settings.state / "server");
  write_file_atomically(issued_for, join(names, "\n"));
}

// A process that a killed besd was just starting shares that besd's lock for a moment, so we wait a little.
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
  // The kernel's numbers for network file systems, most of which older headers lack.
  static const std::map<std::uint32_t, const char*> shared_kinds{
      {0x6969, "NFS"},        {0xFF534D42, "SMB"},    {0xFE534D42, "SMB"},
      {0x00C36400, "CephFS"}, {0x0BD00BD0, "Lustre"}, {0x47504653, "GPFS"}};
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
  complete_restore(settings);
  if (const auto problem = problem_with_file_system(settings.state)) log_warning("{}", *problem);
  for (const char* folder : {"running", "staging"}) make_folder(settings.state / folder);
  return lock;
}

Time renew_own_certificates(const Settings& settings) {
  const Authority authority(settings.state);
  if (settings.certificate.empty()) provide_server_certificate(settings, authority);
  const Path administrators = settings.state / "admin.crt";
  if (needs_issuing(administrators)) {
    const auto issued = authority.issue({Subject::parse("/O=besd/CN=admin")}, Role::administrator, 825);
    save_own(issued.front(), settings.state / "admin");
  }
  const Time next = renewal_time_of(administrators);
  return settings.certificate.empty() ? std::min(next, renewal_time_of(settings.server_certificate())) : next;
}

std::string provision(const Settings& settings) {
  Authority(settings.state).create_if_missing();
  renew_own_certificates(settings);
  // Kept apart from client.toml, which is written anew at each start.
  const Path password_file = settings.state / "admin.password";
  if (!std::filesystem::exists(password_file)) {
    const std::string password = random_hex();
    const UserTable users(settings.state);
    if (!users.load().contains(administrator_login))
      set_password(users, administrator_login, password, "", true);
    write_file_atomically(password_file, password);
  }
  return read_file(password_file);
}

static std::string direct_endpoint(const Settings& settings, int port) {
  std::string host = settings.host;
  // A site's certificate is for the machine's name, and besd's own certificate is for loopback too.
  if (listens_everywhere(settings)) host = settings.certificate.empty() ? "127.0.0.1" : host_name();
  return fmt::format("https://{}:{}/bes", contains(host, ":") ? "[" + host + "]" : host, port);
}

std::string local_endpoint(const Settings& settings, int port) {
  return settings.public_url.empty() ? direct_endpoint(settings, port) : settings.public_url + "/bes";
}

std::string shared_client_settings(const Settings& settings) {
  if (!settings.auth.knows_callers_uids())
    fail("settings that everyone shares need accounts.munge_socket or accounts.login_socket");
  const bool names_this_machine = settings.public_url.empty() && listens_everywhere(settings);
  const std::string endpoint = names_this_machine
                                   ? fmt::format("https://{}:{}/bes", host_name(), settings.port)
                                   : local_endpoint(settings, settings.port);
  if (settings.public_url.empty() && settings.port == 0)
    fail("the port is chosen at each start; give --listen");
  const bool has_munge = !settings.auth.munge_socket.empty();
  std::string text =
      has_munge ? "# For /etc/bes/client.toml on login nodes, and /etc/besd/agent.toml on compute nodes."
                : "# For /etc/bes/client.toml on the head node.";
  text += fmt::format(" It holds no secret.\nendpoint = {}\n", json_text(endpoint));
  if (has_munge) {
    text += fmt::format("munge_socket = {}\n", json_text(settings.auth.munge_socket));
  } else {
    text += fmt::format("login_socket = {}\n", json_text(settings.auth.login_socket));
  }
  if (settings.certificate.empty()) {
    text += fmt::format("ca_pem = '''\n{}'''\n", read_file(Authority(settings.state).certificate_file()));
  } else if (!settings.auth.ca_folder.empty()) {
    text += fmt::format("ca = {}\n", json_text(settings.auth.ca_folder));
  }
  return text;
}

void write_client_settings(const Settings& settings, int port, const std::string& password) {
  const Path authority =
      settings.certificate.empty() ? Authority(settings.state).certificate_file() : settings.auth.ca_folder;
  // A proxy that takes a prefix off also ends TLS, so the administrator's certificate would not reach besd.
  const bool has_prefix = Uri::parse(settings.public_url).path.size() > 1;
  const std::string endpoint = has_prefix ? direct_endpoint(settings, port) : local_endpoint(settings, port);
  const std::vector<std::pair<const char*, std::string>> keys{{"endpoint", endpoint},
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

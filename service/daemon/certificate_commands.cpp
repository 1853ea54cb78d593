// besd cert issue, revoke and list. These commands work while the service runs.
#include <iostream>

#include <unistd.h>

#include "common/failure.h"
#include "common/json.h"
#include "common/text_table.h"
#include "dynattrs/model/hostlist.h"
#include "service/daemon/audit_file.h"
#include "service/daemon/commands.h"

namespace besd {

namespace {

bool is_hostlist(const std::string& text) {
  return !contains(text, "=") && text.find_first_of("[,") != std::string::npos;
}

Subject subject_or_name(const std::string& text) {
  if (contains(text, "=")) return Subject::parse(text);
  Subject subject;
  subject.add("CN", text);
  return subject;
}

// Also takes a serial number as OpenSSL prints it.
std::string plain_serial(const std::string& text) {
  const std::string digits = upper(replace_all(trim(text), ":", ""));
  return digits.starts_with("0X") ? digits.substr(2) : digits;
}

// Keyed by the prefix of each subject's file names.
std::map<std::string, Subject> subjects_to_issue(const std::string& text, const std::string& out, Role role) {
  const bool is_for_nodes = role == Role::node;
  std::map<std::string, Subject> subjects;
  if (is_for_nodes && is_hostlist(text)) {
    for (const auto& node : expand_hostlist(text)) subjects.emplace(Path(out) / node, subject_or_name(node));
  } else {
    subjects.emplace(out, subject_or_name(text));
  }
  for (const auto& [prefix, subject] : subjects) {
    if (is_for_nodes && !is_node_name(subject.common_name()))
      fail("a node's certificate needs the node's name as its CN");
    for (const char* suffix : {".crt", ".key"}) {
      if (std::filesystem::exists(prefix + suffix))
        fail("{}{} exists; remove it, or choose another --out", prefix, suffix);
    }
  }
  return subjects;
}

// Only this step acts as the folder's owner, so the issued files belong to whoever ran the command.
std::vector<IssuedPair> issue_as_state_owner(const Settings& settings, const std::vector<Subject>& subjects,
                                             Role role, int days) {
  const ActAsStateOwner owner(settings);
  const Authority authority(settings.state);
  authority.create_if_missing();
  std::vector<IssuedPair> pairs = authority.issue(subjects, role, days);
  Strings actions;
  for (const IssuedPair& pair : pairs) {
    const X509* made = pair.certificate.get();
    actions.push_back(fmt::format("issue certificate {} for the {} \"{}\", until {},", serial_of(made),
                                  name_of(role), subject_of(made).text(), format_time(expiry_of(made))));
  }
  record_in_audit_file(settings.state, actions);
  return pairs;
}

// A key's renewals are revoked too, since whoever has one renewal has the key. Gives how many certificates
// were revoked.
size_t revoke_where(const Settings& settings, const std::function<bool(const IssuedCertificate&)>& is_meant) {
  require_state_folder(settings);
  const ActAsStateOwner owner(settings);
  const CertificateRegister issued(settings.state);
  const IssuedCertificates all = issued.list();
  std::set<std::string> keys;
  for (const IssuedCertificate& one : all) {
    if (is_meant(one)) keys.insert(first_serial_of(one.serial));
  }
  if (keys.empty()) return 0;
  issued.revoke(keys);
  Strings actions;
  for (const IssuedCertificate& one : all) {
    if (keys.contains(first_serial_of(one.serial)))
      actions.push_back(
          fmt::format("revoke certificate {} of the {} \"{}\"", one.serial, name_of(one.role), one.subject));
  }
  record_in_audit_file(settings.state, actions);
  std::cerr << fmt::format("besd: revoked {} certificate{}\n", actions.size(),
                           actions.size() == 1 ? "" : "s");
  return actions.size();
}

bool has_serial(const IssuedCertificate& one, const std::string& serial) {
  return first_serial_of(one.serial) == first_serial_of(serial);
}

std::string standing_of(const IssuedCertificate& one, Time now) {
  if (!one.expires) return "undated";
  if (*one.expires <= now) return "expired";
  if (one.is_replaced) return "replaced";
  return *one.expires < now + expiry_warning ? "expiring" : "valid";
}

}  // namespace

void issue_certificates(const Settings& settings, const std::string& subjects, const std::string& out,
                        Role role, int days) {
  if (role != Role::node && !contains(subjects, "=") && contains(subjects, "["))
    fail("{} is a hostlist, which needs --node", in_quotes(subjects));
  const std::map<std::string, Subject> wanted = subjects_to_issue(subjects, out, role);
  const bool is_for_many = !wanted.contains(out);
  if (is_for_many) make_folder(out);
  const Path folder = is_for_many ? Path(out) : std::filesystem::absolute(out).parent_path();
  checked(access(folder.c_str(), W_OK), "cannot write in", folder.native());
  make_state_folder(settings);

  std::vector<Subject> in_order;
  in_order.reserve(wanted.size());
  for (const auto& [prefix, subject] : wanted) in_order.push_back(subject);
  const std::vector<IssuedPair> pairs = issue_as_state_owner(settings, in_order, role, days);
  auto pair = pairs.begin();
  for (const auto& [prefix, subject] : wanted) (pair++)->save(prefix);
  if (is_for_many) {
    std::cerr << fmt::format("besd: wrote NODE.crt and NODE.key in {} for {} nodes\n", out, pairs.size());
  } else {
    std::cerr << fmt::format("besd: wrote {0}.crt and {0}.key for the {1} {2}\n", out, name_of(role),
                             in_order.front().text());
  }
}

void revoke_certificates(const Settings& settings, const std::string& what) {
  const std::string subject = subject_or_name(what).text();
  const std::string serial = plain_serial(what);
  const auto is_named = [&](const IssuedCertificate& one) {
    return one.subject == subject || has_serial(one, serial);
  };
  if (revoke_where(settings, is_named) > 0) return;
  if (!is_hostlist(what)) fail("no certificate with the subject {} was issued here", subject);

  std::set<std::string> nodes;
  for (const auto& node : expand_hostlist(what)) nodes.insert(subject_or_name(node).text());
  const auto is_listed = [&](const IssuedCertificate& one) {
    return one.role == Role::node && nodes.contains(one.subject);
  };
  if (revoke_where(settings, is_listed) == 0)
    fail("none of the nodes {} has a certificate from here", in_quotes(what));
}

void revoke_serial(const Settings& settings, const std::string& serial) {
  const std::string digits = plain_serial(serial);
  if (revoke_where(settings, [&](const IssuedCertificate& one) { return has_serial(one, digits); }) == 0)
    fail("no certificate with the serial number {} counts here; see: besd cert list", in_quotes(serial));
}

void list_certificates(const Settings& settings, bool as_json) {
  require_state_folder(settings);
  const ActAsStateOwner owner(settings);
  IssuedCertificates all = CertificateRegister(settings.state).list();
  std::ranges::stable_sort(all, {}, &IssuedCertificate::expires);
  const Time now = current_time();
  Json list = Json::array();
  Table table({"SERIAL", "ROLE", "EXPIRES", "STANDING", "SUBJECT"});
  for (const IssuedCertificate& one : all) {
    const std::string expires = one.expires ? format_time(*one.expires) : "";
    const std::string standing = standing_of(one, now);
    list.push_back({{"serial", one.serial},
                    {"role", name_of(one.role)},
                    {"standing", standing},
                    {"subject", one.subject}});
    put(list.back(), "expires", unless_empty(expires));
    table.add({one.serial, name_of(one.role), expires, standing, one.subject});
  }
  if (as_json) {
    std::cout << json_text({{"certificates", list}}) << '\n';
  } else {
    table.print();
  }
}

}  // namespace besd

// jsdl:DataStaging. Passwords are taken out of the document here, and never reach the store.
#include <fmt/core.h>

#include "service/formats/jsdl/jsdl.h"
#include "service/model/activity/staging_rules.h"

namespace besd {

namespace {

constexpr const char* mask = "********";

std::optional<Credential> read_credential(XmlElement credential, Findings& findings) {
  std::optional<Credential> found;
  for (const XmlElement token : credential.children()) {
    if (token.name() != "UsernameToken") {
      findings.unsupported(token, "only a UsernameToken can be a staging credential");
    } else if (!token.child("Username").trimmed_text().empty()) {
      found = {token.child("Username").trimmed_text(), token.child("Password").text()};
    }
  }
  return found;
}

// `place` is a Source or a Target, and `step` its name among the credentials.
std::string read_uri(XmlElement place, const std::string& step, std::optional<Credential> credential,
                     JobReading& reading) {
  for (const XmlElement child : place.children()) {
    if (child.name() == "Credential") {
      credential = read_credential(child, reading.findings);
    } else if (child.name() != "URI") {
      reading.findings.unread(child);
    } else if (child != place.child("URI")) {
      reading.findings.invalid(child, "it is given twice");
    }
  }
  const XmlElement element = place.child("URI");
  const Uri uri = Uri::parse(element.trimmed_text());
  if (uri.without_password.empty()) {
    if (place) reading.findings.invalid(place, "it has no URI");
    return "";
  }
  if (uri.bad_port) {
    reading.findings.invalid(
        element, "its port is not a number; in a password, write '/' as %2F, '?' as %3F and '#' as %23");
  } else if (!contains(supported_schemes(), uri.scheme)) {
    reading.findings.unsupported(
        element, fmt::format("the URI scheme of {} is not one of: {}", in_quotes(uri.without_password),
                             join(supported_schemes(), ", ")));
  }
  if (uri.without_password != element.trimmed_text()) {
    credential = uri.credential;
    element.set_text(
        std::string(uri.without_password).insert(uri.without_password.find('@'), std::string(":") + mask));
  }
  if (credential) reading.credentials[step] = *credential;
  return uri.without_password;
}

void check_creation(XmlElement staging, const Transfer& transfer, Findings& findings) {
  const std::string scheme = Uri::parse(transfer.target).scheme;
  const bool impossible = (transfer.creation == Creation::append && scheme.starts_with("http")) ||
                          (transfer.creation != Creation::overwrite && scheme == "scp");
  if (impossible)
    findings.unsupported(staging, fmt::format("CreationFlag {} cannot be honoured for a Target over {}",
                                              name_of(transfer.creation), scheme));
}

}  // namespace

void mask_passwords(XmlElement element) {
  if (element.name() == "Password") element.set_text(mask);
  for (const XmlElement child : element.children()) mask_passwords(child);
}

void read_data_staging(XmlElement staging, JobReading& reading) {
  Findings& findings = reading.findings;
  Transfer transfer;
  std::optional<Credential> credential;
  std::map<std::string_view, XmlElement> places;
  for (const XmlElement child : staging.children()) {
    const std::string_view name = in_space(child, ns::jsdl) ? child.name() : "";
    if (name == "FileName") {
      findings.text_once(child, transfer.file);
    } else if (name == "CreationFlag") {
      const auto creation = from_name<Creation>(child.trimmed_text());
      if (!creation) findings.invalid(child, "it must be one of: " + all_names<Creation>());
      transfer.creation = creation.value_or(Creation::overwrite);
    } else if (name == "DeleteOnTermination") {
      transfer.delete_at_end = findings.boolean(child).value_or(false);
    } else if (name == "Source" || name == "Target") {
      if (!places.emplace(name, child).second)
        findings.invalid(child, "it is given twice; use a DataStaging for each");
    } else if (name == "FilesystemName") {
      findings.unsupported(child, "named file systems are not supported");
    } else if (child.name() == "Credential") {
      credential = read_credential(child, findings);
    } else {
      findings.unread(child);
    }
  }
  if (!stays_inside_folder(transfer.file)) {
    const XmlElement file = staging.child("FileName");
    findings.invalid(
        file ? file : staging,
        fmt::format("the FileName {} must name a file inside the job's folder", in_quotes(transfer.file)));
  }
  const size_t index = reading.spec.transfers.size();
  transfer.source = read_uri(places["Source"], fmt::format("source {}", index), credential, reading);
  transfer.target = read_uri(places["Target"], fmt::format("target {}", index), credential, reading);
  check_creation(staging, transfer, findings);

  reading.spec.transfers.push_back(std::move(transfer));
}

}  // namespace besd

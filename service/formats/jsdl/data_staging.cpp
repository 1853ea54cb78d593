// jsdl:DataStaging. Passwords are taken out of the document here, and never reach the store.
#include <fmt/format.h>

#include "service/formats/jsdl/jsdl.h"
#include "service/model/activity/staging_rules.h"

namespace besd {

namespace {

std::optional<Credential> read_credential(XmlElement credential, XmlFindings& findings) {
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

// `place` is the Source or the Target of the transfer that is being read, and `end` says which.
std::string read_uri(XmlElement place, std::string_view end, std::optional<Credential> credential,
                     JobReading& reading) {
  if (!place) return "";
  const XmlElement element = place.child("URI");
  for (const XmlElement child : place.children()) {
    if (child.name() == "Credential") {
      credential = read_credential(child, reading.findings);
    } else if (child.name() != "URI") {
      reading.findings.unread(child);
    } else if (child != element) {
      reading.findings.invalid(child, "it is given twice");
    }
  }
  if (element.trimmed_text().empty()) {
    reading.findings.invalid(place, "it has no URI");
    return "";
  }

  const size_t index = reading.spec.transfers.size();
  reading.findings.read_from(element, fmt::format("transfers.{}.{}", index, end));
  const Uri uri = parse_staging_uri(element.trimmed_text());
  if (uri.password) {
    credential = {uri.user, *uri.password};
    element.set_text(uri.masked);
  }
  if (credential) reading.credentials[fmt::format("{} {}", end, index)] = *credential;
  return uri.without_password;
}

}  // namespace

void mask_passwords(XmlElement element) {
  if (element.name() == "Password") element.set_text(password_mask);
  for (const XmlElement child : element.children()) mask_passwords(child);
}

void read_data_staging(XmlElement staging, JobReading& reading) {
  XmlFindings& findings = reading.findings;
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
  const std::string field = fmt::format("transfers.{}", reading.spec.transfers.size());
  const XmlElement file = staging.child("FileName");
  findings.read_from(staging, field);
  findings.read_from(file ? file : staging, field + ".file");
  transfer.source = read_uri(places["Source"], "source", credential, reading);
  transfer.target = read_uri(places["Target"], "target", credential, reading);
  reading.spec.transfers.push_back(std::move(transfer));
}

}  // namespace besd

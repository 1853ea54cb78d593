// A probe talks to a BES endpoint in plain XML, so that it can send wrong requests, and judges each reply.
// Every method throws with what was wrong.
#pragma once

#include "client/connection.h"
#include "service/formats/xml/document.h"

namespace besd {

// Thrown by a check that cannot be made here.
struct Skipped {
  std::string why;
};

struct SoapReply {
  std::shared_ptr<XmlDocument> document;
  XmlElement body;  // The operation's response, or the Fault.

  std::vector<XmlElement> all(std::string_view name) const;
};

class Probe {
 public:
  explicit Probe(const ClientSettings& settings);

  // The reply must be valid against the schemas, and be the operation's response.
  SoapReply call(const std::string& operation, const std::string& content);
  // The reply must be a valid fault with one of `details`.
  void expect_fault(const std::string& operation, const std::string& content, const Strings& details);
  // Either a response or a fault.
  SoapReply send(const std::string& operation, const std::string& content, bool anonymous = false);

  // Gives the activity's ActivityIdentifier, as XML.
  std::string submit(const std::string& activity_document);
  std::string state_of(const std::string& identifier);
  std::string wait_for_end(const std::string& identifier);
  SoapReply attributes(const std::string& filters);
  void needs_extension(std::string_view uri);

 private:
  ClientSettings settings_;
  HttpsClient client_;
  std::optional<Strings> extensions_;
};

void expect(bool holds, const std::string& otherwise);
// The name of the first element in a fault's detail.
std::string detail_of(XmlElement fault);

}  // namespace besd

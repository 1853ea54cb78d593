// The parts of a request that are read from the raw XML: gSOAP drops what it does not know.
#pragma once

#include "service/formats/xml/document.h"
#include "service/protocols/auth/authenticator.h"

namespace besd {

// An error of SOAP itself, whose fault code is named here.
struct EnvelopeFault : std::runtime_error {
  EnvelopeFault(const char* fault_code, const std::string& message)
      : std::runtime_error(message), code(fault_code) {}
  const char* code;
};

struct Envelope {
  XmlElement operation;
  std::optional<std::string> message_id;
  std::optional<Login> login;

  // Throws a Refusal or an EnvelopeFault. The message id is read first, so that a fault can carry the id.
  void read(XmlElement root, Time now, Duration clock_skew);
};

// The texts of an operation's children, by name. gSOAP would pass over a child that is misspelt or repeated.
std::map<std::string, std::string> texts_in(XmlElement request, const Strings& names);

}  // namespace besd

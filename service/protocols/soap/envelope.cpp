#include "service/protocols/soap/envelope.h"

namespace besd {

namespace {

void check_timestamp(XmlElement timestamp, Time now, Duration clock_skew) {
  const auto time_in = [&](std::string_view name) -> std::optional<Time> {
    const XmlElement element = timestamp.child(name);
    const auto time = parse_time(element.trimmed_text());
    if (element && !time)
      refuse_value(element.written_name(), in_quotes(element.trimmed_text()) + " is not a time");
    return time;
  };
  const auto refuse_skew = [&](std::string_view what, Duration distance) {
    refuse(Refusal::not_authorized,
           "the WS-Security Timestamp {} by {} s, and a clock skew of {} s is allowed "
           "(limits.clock_skew_seconds); the time here is {}",
           what, distance / 1s, clock_skew / 1s, format_time(now));
  };
  if (const auto expires = time_in("Expires"); expires && now > *expires + clock_skew)
    refuse_skew("has expired", now - *expires);
  if (const auto created = time_in("Created"); created && *created > now + clock_skew)
    refuse_skew("is in the future", *created - now);
}

// A header with only a signature leaves the identity to the TLS certificate.
std::optional<Login> read_token(XmlElement token) {
  const XmlElement password = token.child("Password");
  if (!password) return std::nullopt;
  if (!password.attribute("Type").value_or("PasswordText").ends_with("PasswordText")) {
    refuse(
        Refusal::not_authorized,
        "a password digest cannot be checked against a hash; send the password as text, which TLS protects");
  }
  return Login{token.child("Username").trimmed_text(), password.text()};
}

bool must_understand(XmlElement header) {
  const bool is_for_us = header.attribute("actor").value_or("next").ends_with("next");
  return is_for_us && parse_boolean(header.attribute("mustUnderstand").value_or("")) == true;
}

bool is_understood(XmlElement header) {
  return header.space().ends_with("/addressing") || header.space() == ns::own;
}

}  // namespace

void Envelope::read(XmlElement root, Time now, Duration clock_skew) {
  if (root.name() != "Envelope") refuse_value(root.written_name(), "expected a SOAP Envelope");
  if (root.space() != ns::envelope)
    throw EnvelopeFault("SOAP-ENV:VersionMismatch",
                        fmt::format("this service speaks SOAP 1.1, in the namespace {}", ns::envelope));
  if (const XmlElement id = root.child("Header").child("MessageID")) message_id = id.trimmed_text();
  for (const XmlElement header : root.child("Header").children()) {
    if (header.name() == "Security" && contains(header.space(), "secext")) {
      check_timestamp(header.child("Timestamp"), now, clock_skew);
      if (!login) login = read_token(header.child("UsernameToken"));
    } else if (must_understand(header) && !is_understood(header)) {
      throw EnvelopeFault("SOAP-ENV:MustUnderstand",
                          "the header " + header.full_name() + " is not understood");
    }
  }
  const auto bodies = root.child("Body").children();
  if (bodies.size() != 1) refuse_value("Body", "it must hold exactly one operation");
  operation = bodies.front();
}

std::map<std::string, std::string> texts_in(XmlElement request, const Strings& names) {
  std::map<std::string, std::string> texts;
  for (const XmlElement part : request.children()) {
    const std::string name(part.name());
    if (!contains(names, name))
      refuse_value(part.written_name(), fmt::format("{} takes only {}", request.name(), join(names, ", ")));
    if (!texts.emplace(name, part.text()).second) refuse_value(name, "it may appear only once");
  }
  return texts;
}

}  // namespace besd

#include "service/formats/jsdl/caller_element.h"

#include <fmt/format.h>

#include "service/formats/jsdl/job_writing.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/xml/writing.h"

namespace besd {

std::optional<unsigned> parse_umask(std::string_view text) {
  const bool is_octal =
      !text.empty() && text.size() <= 4 && text.find_first_not_of("01234567") == std::string_view::npos;
  if (!is_octal) return std::nullopt;
  return std::stoul(std::string(text), nullptr, 8) & 0777U;
}

MaybeCount parse_soft_limit(std::string_view text) {
  return text == "unlimited" ? no_limit : parse_number<Count>(text);
}

std::string caller_element(const CallerFacts& caller) {
  const CallerProcess& process = caller.process;
  std::string tag = fmt::format(R"(besd:Caller xmlns:besd="{}")", ns::own);
  if (process.umask) tag += fmt::format(R"( umask="{:03o}")", *process.umask);
  if (process.folder_inode)
    tag += fmt::format(R"( inode="{}" entry="{}")", *process.folder_inode, xml_escaped(process.folder_entry));
  std::string xml;
  for (const auto& [name, value] : caller.variables)
    xml += exact_element(fmt::format(R"(besd:Variable name="{}")", xml_escaped(name)), value);
  for (const auto& [name, value] : process.limits)
    xml += element(fmt::format(R"(besd:Limit name="{}")", name),
                   value == no_limit ? "unlimited" : std::to_string(value));
  return wrap(tag, xml);
}

CallerFacts read_caller(XmlElement element, XmlFindings& findings) {
  CallerFacts caller;
  CallerProcess& process = caller.process;
  findings.read_from(element, "caller");
  if (const auto text = element.attribute("umask")) {
    process.umask = parse_umask(*text);
    if (!process.umask) findings.invalid(element, "its umask must be octal, such as 022");
  }
  if (const auto text = element.attribute("inode")) {
    process.folder_inode = parse_number<Count>(*text);
    if (!process.folder_inode) findings.invalid(element, "its inode must be a whole number");
  }
  process.folder_entry = element.attribute("entry").value_or("");
  for (const XmlElement child : element.children()) {
    const std::string name = child.attribute("name").value_or("");
    if (child.is(ns::own, "Variable")) {
      caller.variables[name] = exact_bytes(child, findings);
    } else if (!child.is(ns::own, "Limit")) {
      findings.unread(child);
    } else if (const MaybeCount limit = parse_soft_limit(child.trimmed_text())) {
      process.limits[name] = *limit;
    } else {
      findings.invalid(child, "it must be a whole number, or unlimited");
    }
  }
  return caller;
}

}  // namespace besd

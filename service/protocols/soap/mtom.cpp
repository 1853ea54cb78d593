#include "service/protocols/soap/mtom.h"

#include <map>

#include "common/bytes.h"
#include "common/uri.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

constexpr std::string_view xop_space = "http://www.w3.org/2004/08/xop/include";
constexpr size_t most_parts = 1000;

struct MimePart {
  std::string_view id;
  std::string_view content;
};
using Attachments = std::map<std::string_view, std::string_view, std::less<>>;

std::string_view without_ends(std::string_view text, char first, char last) {
  const bool is_enclosed = text.size() > 1 && text.starts_with(first) && text.ends_with(last);
  return is_enclosed ? text.substr(1, text.size() - 2) : text;
}

// The value in the first "name=value" or "name: value" that has this name.
std::string_view value_named(const std::vector<std::string_view>& pairs, char separator,
                             std::string_view name) {
  for (const auto pair : pairs) {
    const size_t end = pair.find(separator);
    if (end != std::string_view::npos && same_ignoring_case(trim(pair.substr(0, end)), name))
      return trim(pair.substr(end + 1));
  }
  return "";
}

std::string_view parameter_of(std::string_view content_type, std::string_view name) {
  return without_ends(value_named(split(content_type, ";"), '=', name), '"', '"');
}

// The text starts with the rest of the boundary's line.
MimePart read_part(std::string_view text) {
  constexpr size_t longest_header = 8 << 10;
  const size_t header_end = text.substr(0, longest_header).find("\r\n\r\n");
  if (header_end == std::string_view::npos) refuse_value("MIME", "a part has no empty line after its header");
  const auto header = lines(text.substr(0, header_end));
  const std::string encoding = lower(value_named(header, ':', "Content-Transfer-Encoding"));
  if (!contains(Strings{"", "binary", "8bit", "7bit"}, encoding))
    refuse_value("MIME", fmt::format("a part is in {}; send it as binary", in_quotes(encoding)));
  return {without_ends(value_named(header, ':', "Content-ID"), '<', '>'), text.substr(header_end + 4)};
}

std::vector<MimePart> read_parts(std::string_view body, std::string_view boundary) {
  const std::string delimiter = fmt::format("\r\n--{}", boundary);
  const std::string_view first_delimiter = std::string_view(delimiter).substr(2);
  const size_t start = body.find(first_delimiter);
  if (boundary.empty() || start == std::string_view::npos)
    refuse_value("MIME", "the body lacks the boundary that its Content-Type must name");
  body.remove_prefix(start + first_delimiter.size());

  std::vector<MimePart> parts;
  while (!body.starts_with("--")) {
    const size_t end = body.find(delimiter);
    if (end == std::string_view::npos) refuse_value("MIME", "the body lacks its closing boundary");
    if (parts.size() == most_parts)
      refuse_value("MIME", fmt::format("it has more than {} parts", most_parts));
    parts.push_back(read_part(body.substr(0, end)));
    body.remove_prefix(end + delimiter.size());
  }
  return parts;
}

// Each attachment is used at most once, so that a small request cannot grow into a huge document.
void include_attachments(XmlElement element, Attachments& attachments) {
  const XmlElement include = element.child("Include");
  if (!include.is(xop_space, "Include")) {
    for (const XmlElement child : element.children()) include_attachments(child, attachments);
    return;
  }
  const std::string link = percent_decoded(include.attribute("href").value_or(""));
  const auto found = link.starts_with("cid:") ? attachments.find(link.substr(4)) : attachments.end();
  if (found == attachments.end())
    refuse_value("xop:Include", in_quotes(link) + " names no unused part of the body");
  element.set_text(to_base64(found->second));
  attachments.erase(found);
}

}  // namespace

bool is_mime_package(std::string_view content_type) {
  return same_ignoring_case(trim(split(content_type, ";")[0]), "multipart/related");
}

XmlDocument read_mime_package(std::string_view content_type, std::string_view body, int deepest) {
  const std::string_view root_id = without_ends(parameter_of(content_type, "start"), '<', '>');
  std::optional<std::string_view> root;
  Attachments attachments;
  for (const MimePart& part : read_parts(body, parameter_of(content_type, "boundary"))) {
    if (!root && (root_id.empty() || part.id == root_id)) {
      root = part.content;
    } else {
      attachments.emplace(part.id, part.content);
    }
  }
  if (!root) refuse_value("MIME", "no part holds the envelope");
  XmlDocument document(*root, deepest);
  include_attachments(document.root(), attachments);
  return document;
}

}  // namespace besd

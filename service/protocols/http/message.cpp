#include "service/protocols/http/message.h"

#include <map>

#include "common/json.h"

namespace besd {

Response error_response(int status, std::string_view message, std::string_view code) {
  static const std::map<int, std::string_view> codes{
      {400, "invalid"},      {401, "unauthenticated"},  {403, "forbidden"},   {404, "not-found"},
      {405, "wrong-method"}, {408, "timeout"},          {409, "wrong-state"}, {411, "needs-length"},
      {413, "too-large"},    {415, "wrong-media-type"}, {416, "bad-range"},   {429, "over-limit"},
      {431, "too-large"},    {500, "internal"},         {503, "unavailable"}};
  const Json body{{"error", message}, {"code", code.empty() ? codes.at(status) : code}};
  return {status, "application/json", json_text(body) + "\n"};
}

void set_long_body(Response& response, std::vector<BodySection> sections) {
  static constexpr size_t chunk_size = 256 << 10;
  // Capped, so that a client can make other requests while it reads one huge list.
  constexpr size_t bytes_for_each_item = 256;
  for (const BodySection& section : sections) response.bytes_behind += section.items * bytes_for_each_item;
  response.bytes_behind = std::min<size_t>(response.bytes_behind, 8 << 20);

  auto more = [sections = std::move(sections), section = size_t{0},
               item = size_t{0}](std::string& body) mutable {
    for (; section < sections.size(); ++section, item = 0) {
      body += sections[section].text;
      sections[section].text.clear();
      while (item < sections[section].items) {
        if (body.size() >= chunk_size) return true;
        sections[section].append_item(item, body);
        ++item;
      }
    }
    return false;
  };
  response.body.clear();
  if (more(response.body)) {
    response.more = std::move(more);
  } else {
    response.bytes_behind = 0;
  }
}

}  // namespace besd

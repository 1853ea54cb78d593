// The list of a filter's nodes or groups, as a part of a long reply in either protocol.
#pragma once

#include "service/core/service/filter_answer.h"
#include "service/protocols/http/message.h"

namespace besd {

inline BodySection node_section(std::string before, const std::shared_ptr<const FilterAnswer>& answer,
                                void (*append_node)(std::string&, const NodeView&),
                                std::string_view separator) {
  auto append_item = [answer, append_node, separator](size_t index, std::string& body) {
    if (index > 0) body += separator;
    if (answer->groups.empty()) return append_node(body, answer->node(index));
    append_node(body, answer->groups[index]);
  };
  return {std::move(before), answer->resource_count(), std::move(append_item)};
}

}  // namespace besd

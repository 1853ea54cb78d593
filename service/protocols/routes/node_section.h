// The list of a filter's nodes or groups, as a part of a long reply in either protocol.
#pragma once

#include "service/core/service/filter_answer.h"
#include "service/formats/stencils/node_stencils.h"
#include "service/protocols/http/message.h"

namespace besd {

inline BodySection node_section(std::string before, const std::shared_ptr<const FilterAnswer>& answer,
                                const NodeStencils::Form& form, std::string_view separator) {
  auto append_item = [answer, form, separator, stencils = NodeStencils(form)](size_t index,
                                                                              std::string& body) mutable {
    if (index > 0) body += separator;
    if (answer->groups.empty()) {
      stencils.append(body, answer->node(index), answer->nodes[index]->hardware_class);
    } else {
      body += form.write(answer->groups[index]);
    }
  };
  return {std::move(before), answer->resource_count(), std::move(append_item)};
}

}  // namespace besd

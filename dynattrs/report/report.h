// The JSON that an agent sends. Unknown fields are ignored, so old and new versions mix.
#pragma once

#include "dynattrs/model/node.h"

namespace besd {

std::string write_report(const Report& report, int indent = -1);
// Throws with the field's name if a value is malformed or absurd.
Report read_report(std::string_view text);
// Throws with the field's name if the sample cannot be of a node with this inventory.
void check_sample_against(const Sample& sample, const Inventory& inventory);

}  // namespace besd

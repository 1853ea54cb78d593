#pragma once

namespace besd {

// The kinds of row in the label table.
enum LabelKind : int { project_label = 0, node_label = 1, arrived_label = 2 };

}  // namespace besd

// The stored form of a few nodes at one time. Each node is a row of whole numbers, in which 0 means unknown.
// Rows are stored column by column and compressed, since neighbouring nodes agree in most columns.
#pragma once

#include "dynattrs/model/totals.h"

namespace besd {

using NumberRow = std::vector<Count>;

std::string pack_rows(const std::vector<NumberRow>& rows);
// Throws if the bytes are damaged.
std::vector<NumberRow> unpack_rows(std::string_view bytes);

// The ids of the texts that a row refers to.
struct RowTexts {
  Count name = 0;
  Count inventory = 0;
  Count reason = 0;  // 0 if the node has no reason.
  Count layout = 0;
};

// The names of the metrics, in the order in which rows are written now. A stored row is read by its own
// layout.
const std::string& row_layout();
// While the scheduler does not answer, the scheduler's last news is not recorded as if it still held.
NumberRow row_of(const Node& node, const RowTexts& texts, SteadyTime now, bool knows_allocation);
RowTexts texts_in(const NumberRow& row);

// Where each of today's metrics stands in rows of some layout.
struct RowLayout {
  explicit RowLayout(std::string_view names);

  std::vector<std::optional<size_t>> columns;
  size_t first_resource = 0;
};

// What a row says, but for its texts.
struct RowStatus {
  std::optional<NodeState> state;
  bool stale = false;
  MaybeCount processors_measured;  // Absent if there was no sample.
  Totals totals;
};
RowStatus status_in(const NumberRow& row, const RowLayout& layout, const Inventory& inventory);

}  // namespace besd

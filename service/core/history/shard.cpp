#include "service/core/history/shard.h"

#include <cmath>

#include <zlib.h>

#include "common/failure.h"

namespace besd {

namespace {

enum RowColumn : size_t {
  name_column,
  inventory_column,
  reason_column,
  layout_column,
  state_column,
  stale_column,
  source_column,
  processors_measured_column,
  first_metric_column
};

constexpr Count page_bytes = 4096;
constexpr double steps_in_one = 1e4;  // As fine as round_measure.
constexpr size_t largest_shard = 16 << 20;

// Memory comes in whole pages, so a multiple of the page size loses its low zeros. Nothing else is lost.
Count number_for(MaybeCount value) {
  if (!value) return 0;
  return *value % page_bytes == 0 ? *value / page_bytes * 2 + 1 : *value * 2;
}
Count number_for(std::optional<double> value) { return value ? std::llround(*value * steps_in_one) + 1 : 0; }
template <class Enum>
Count number_for_name(std::optional<Enum> value) {
  return value ? static_cast<Count>(*value) + 1 : 0;
}

void read_number(Count number, MaybeCount& value) {
  if (number != 0) value = number % 2 == 1 ? number / 2 * page_bytes : number / 2;
}
void read_number(Count number, std::optional<double>& value) {
  if (number != 0) value = static_cast<double>(number - 1) / steps_in_one;
}
template <class Enum>
void read_name(Count number, std::optional<Enum>& value) {
  if (number != 0 && number <= names_of<Enum>.size()) value = static_cast<Enum>(number - 1);
}

// Seven bits to a byte, the low ones first. The top bit says that more bytes follow.
void append_number(std::string& bytes, Count number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

Count take_number(std::string_view& bytes) {
  Count number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= static_cast<Count>(byte & 0x7f) << shift;
    if (byte < 0x80) return number;
  }
  fail("a record of the history is cut short");
}

template <class Rows, class Visit>
void column_by_column(Rows& rows, Visit visit) {
  size_t widest = 0;
  for (const NumberRow& row : rows) widest = std::max(widest, row.size());
  for (size_t column = 0; column < widest; ++column) {
    for (auto& row : rows) {
      if (column < row.size()) visit(row[column]);
    }
  }
}

}  // namespace

std::string pack_rows(const std::vector<NumberRow>& rows) {
  std::string plain;
  append_number(plain, rows.size());
  for (const NumberRow& row : rows) append_number(plain, row.size());
  column_by_column(rows, [&](Count number) { append_number(plain, number); });

  std::string packed;
  append_number(packed, plain.size());
  const size_t header = packed.size();
  uLongf size = compressBound(plain.size());
  packed.resize(header + size);
  if (compress(reinterpret_cast<Bytef*>(&packed[header]), &size, reinterpret_cast<const Bytef*>(plain.data()),
               plain.size()) != Z_OK)
    fail("cannot compress a record of the history");
  packed.resize(header + size);
  return packed;
}

std::vector<NumberRow> unpack_rows(std::string_view bytes) {
  uLongf size = std::min<Count>(take_number(bytes), largest_shard);
  std::string plain(size, '\0');
  if (uncompress(reinterpret_cast<Bytef*>(plain.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size()) != Z_OK)
    fail("a record of the history is damaged");

  // From here on the checksum vouches for the bytes.
  std::string_view rest = plain;
  std::vector<NumberRow> rows(take_number(rest));
  for (NumberRow& row : rows) row.resize(take_number(rest));
  column_by_column(rows, [&](Count& number) { number = take_number(rest); });
  return rows;
}

const std::string& row_layout() {
  static const std::string names = [] {
    Strings keys;
    for_each_row(node_metrics, [&](const auto& metric) { keys.emplace_back(metric.json_key); });
    return join(keys, " ");
  }();
  return names;
}

NumberRow row_of(const Node& node, const RowTexts& texts, SteadyTime now, bool knows_allocation) {
  const Sample* sample = node.measured(now) ? node.sample.get() : nullptr;
  Totals totals = node.totals_at(now);
  if (!knows_allocation) {
    const MaybeCount memory_used = totals.memory_used;
    totals = compute_totals(*node.inventory, nullptr, sample, std::nullopt);
    totals.memory_used = memory_used;
  }
  NumberRow row{texts.name,
                texts.inventory,
                texts.reason,
                texts.layout,
                knows_allocation ? number_for_name(node.state()) : 0,
                node.lacks_report(now) ? 1U : 0U,
                number_for_name(totals.memory_free_source),
                sample != nullptr ? number_for(MaybeCount(sample->processors.size())) : 0};
  for_each_row(node_metrics, [&](const auto& metric) { row.push_back(number_for(totals.*metric.total)); });
  for (const ResourceTotals& resource : totals.resources) {
    row.insert(row.end(), {number_for(resource.allocated), number_for(resource.available),
                           number_for(resource.utilization), number_for(resource.memory_used)});
  }
  return row;
}

RowTexts texts_in(const NumberRow& row) {
  return {row.at(name_column), row.at(inventory_column), row.at(reason_column), row.at(layout_column)};
}

RowLayout::RowLayout(std::string_view names) {
  const auto stored = words(names);
  first_resource = first_metric_column + stored.size();
  for_each_row(node_metrics, [&](const auto& metric) {
    const auto found = std::ranges::find(stored, metric.json_key);
    std::optional<size_t>& column = columns.emplace_back();
    if (found != stored.end()) column = first_metric_column + (found - stored.begin());
  });
}

RowStatus status_in(const NumberRow& row, const RowLayout& layout, const Inventory& inventory) {
  RowStatus status{.stale = row.at(stale_column) != 0,
                   .totals = compute_totals(inventory, nullptr, nullptr, std::nullopt)};
  Totals& totals = status.totals;
  read_name(row.at(state_column), status.state);
  read_name(row.at(source_column), totals.memory_free_source);
  read_number(row.at(processors_measured_column), status.processors_measured);
  auto column = layout.columns.begin();
  for_each_row(node_metrics, [&](const auto& metric) {
    if (*column) read_number(row.at(**column), totals.*metric.total);
    ++column;
  });
  size_t next = layout.first_resource;
  for (ResourceTotals& resource : totals.resources) {
    read_number(row.at(next++), resource.allocated);
    read_number(row.at(next++), resource.available);
    read_number(row.at(next++), resource.utilization);
    read_number(row.at(next++), resource.memory_used);
    resource.set_utilization(resource.utilization);
  }
  return status;
}

}  // namespace besd

// The nodes' past, as frames. A frame is every node's status at one moment. Each frame is stored in shards of
// a few nodes, so that both all nodes at one time and one node at all times are quick to read.
//
// The first frame of each coarse step is kept for longer, and then stands for the frames that followed
// without a break. A time that no frame stands for is a gap.
#pragma once

#include <map>
#include <unordered_map>

#include "dynattrs/model/view.h"
#include "service/core/history/history_file.h"
#include "service/core/history/shard.h"

namespace besd {

// A shard's id is its frame's id, and then the part that the name ids of the shard's nodes have in common.
constexpr int shard_bits = 24;
constexpr Count names_in_a_shard = 128;

// Everything older than these times goes.
struct FrameCutoffs {
  Time fine;
  Time coarse;
};

// For the thread that writes the file.
class FrameWriter {
 public:
  FrameWriter(HistoryFile& file, const HistorySettings& settings) : file_(file), settings_(settings) {}

  bool is_due(Time now) const;
  void add(const Snapshot& nodes, Time now, SteadyTime steady, bool knows_allocations);
  // Nothing will be recorded after this call, so no frame may stand for a later time.
  void finish(Time now);
  // Each function removes only a few frames, and says whether there were any to remove.
  static bool remove_expired(Connection& connection, const FrameCutoffs& cutoffs);
  static bool remove_oldest(Connection& connection);

 private:
  void begin_frame(Connection& connection, Time now, const std::string& sums);
  Count id_of_text(Connection& connection, const std::string& text, Time now);
  RowTexts texts_of(Connection& connection, const Node& node, Time now);

  HistoryFile& file_;
  const HistorySettings& settings_;
  int generation_ = 0;  // Of the file that the members below describe.

  std::optional<Time> last_time_;
  std::int64_t last_frame_ = 0;
  std::int64_t coarse_frame_ = 0;
  int frames_without_a_break_ = 0;

  // The ids are forgotten every hour, so that each text's time of last use stays current.
  Time texts_known_since_;
  std::unordered_map<std::string, Count> text_ids_;
  std::map<std::shared_ptr<const Inventory>, Count> inventory_ids_;
};

struct PastNodes {
  Time at;  // Of the frame, which is the last frame up to the time asked for.
  Snapshot nodes;
};

// For one question, on any thread.
class FrameReader {
 public:
  explicit FrameReader(const HistoryFile& file) : connection_(file.read()) {}

  // Nothing in a gap.
  std::optional<PastNodes> nodes_at(Time time);
  Count frames_between(Time from, Time to);
  // By name, oldest first.
  std::map<std::string, std::vector<PastStatus>> series_of(const Strings& names, Time from, Time to);
  // The sums over all nodes, oldest first, from a few hundred frames that are spread evenly.
  std::vector<PastStatus> sums_between(Time from, Time to);

 private:
  std::string text(Count id);
  std::shared_ptr<const Node> node_in(const NumberRow& row, Time at);

  const std::unique_ptr<Connection> connection_;
  // Each inventory has its hardware class beside it.
  std::map<Count, std::pair<std::shared_ptr<const Inventory>, Count>> inventories_;
  std::map<Count, RowLayout> layouts_;
  std::map<std::pair<Time, Count>, std::shared_ptr<const Sample>> samples_;
};

}  // namespace besd

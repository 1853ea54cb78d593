#include "service/core/service/filter_answer.h"

#include <algorithm>

namespace besd {

NodeView FilterAnswer::node(size_t index) const {
  NodeView view = view_of(*nodes[index], node_query, now);
  if (view.status && visible_activities) {
    const auto is_hidden = [&visible = *visible_activities](ActivityId id) { return !visible.contains(id); };
    std::erase_if(view.status->activities, is_hidden);
    std::erase_if(view.status->idle_gpu_activities, is_hidden);
  }
  if (histories) view.history = histories->at(view.name);
  return view;
}

Activity* SummaryWindow::summary_at(size_t index) {
  constexpr size_t window_size = 128;
  const std::span<const ActivityId> ids = answer_->activities;
  if (index >= end_) {
    end_ = std::min(ids.size(), index + window_size);
    window_ = answer_->read_summaries(ids.subspan(index, end_ - index));
    next_ = 0;
  }
  if (next_ == window_.size() || window_[next_].id != ids[index]) return nullptr;
  return &window_[next_++];
}

}  // namespace besd

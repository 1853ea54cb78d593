// The JSON of the /api/v1 routes and of "bes --json". Fields may be added, never renamed.
#pragma once

#include "common/json.h"
#include "service/model/activity/moves.h"
#include "service/model/filter/attributes.h"
#include "service/model/use/use_view.h"

namespace besd {

// Another service's activities have no number; their id is `foreign_id`.
std::string activity_json(const Activity& activity, const std::string& foreign_id = "");
std::string activity_json(const Activity& activity, const JobWaste& waste);
// The activity as a whole answer, which says how old the scheduler's news is.
Json lone_activity_json(const Activity& activity, const std::optional<SchedulerContact>& scheduler);
std::string node_json(const NodeView& node);
// The same, for lists.
void append_activity_json(std::string& text, const Activity& activity);
void append_node_json(std::string& text, const NodeView& node);
Json verdict_json(const Verdict& verdict);
Json preview_json(const Preview& preview);
// The whole answer, with its line end.
std::string partitions_answer_json(const Attributes& attributes);
// Each text is an object's opening, up to the '[' of its list. "]}" closes the list and the object.
std::string activities_json_opening(const Attributes& attributes);
std::string nodes_json_opening(const Attributes& attributes);

}  // namespace besd

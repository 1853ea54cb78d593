#include "client/follower.h"

#include <thread>

#include "client/listing.h"
#include "client/output.h"
#include "client/requests.h"
#include "common/failure.h"

namespace besd {

void Follower::add(RemoteService& service, const Strings& ids) {
  const std::vector<Item<Activity>> items = service.statuses(ids);
  for (size_t i = 0; i < ids.size(); ++i) {
    if (!items[i]) fail("{}", items[i].error());
    const Activity& activity = *items[i];
    // besd's news is looked up by the plain number, however the user spelt the id.
    const std::string id = activity.id > 0 ? std::to_string(activity.id) : ids[i];
    latest[id] = activity;
  }
  cursor_ = "0";
}

Strings Follower::unfinished() const {
  Strings ids;
  for (const auto& [id, activity] : latest) {
    if (!activity.has_ended()) ids.push_back(id);
  }
  return ids;
}

bool Follower::have_all_finished() const {
  return std::ranges::all_of(latest, [](const auto& entry) { return entry.second.state == State::finished; });
}

void Follower::wait_for_news(RemoteService& service, Count seconds) {
  const Strings ids = unfinished();
  if (!service.is_besd()) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const std::vector<Item<Activity>> items = service.statuses(ids);
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!items[i]) fail("{}", items[i].error());
      latest[ids[i]] = *items[i];
    }
    return;
  }
  const std::string terms =
      id_terms(ids) + filter_term("changedAfter", cursor_) + filter_term("wait", std::to_string(seconds));
  const Listing reply = find_page(service, terms, 10'000);
  cursor_ = reply.change_cursor.value_or("0");
  for (const Activity& activity : reply.activities) {
    if (const auto known = latest.find(std::to_string(activity.id)); known != latest.end())
      known->second = activity;
  }
}

}  // namespace besd

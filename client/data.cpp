// bes data.
#include <iostream>
#include <set>

#include "client/commands.h"
#include "client/input_tree.h"
#include "client/output.h"
#include "common/failure.h"
#include "service/formats/json/data_json.h"

namespace besd {

namespace {

// An id, the start of one, or the name or path that a set of the caller's own was sent under.
std::string id_meant_by(const std::string& text, const DataListing& listing, const std::string& owner) {
  constexpr size_t shortest_start = 6;
  if (text == cache_id || is_data_id(text)) return text;
  const std::string name = Path(name_in_job(text)).filename();
  std::set<std::string> ids;
  for (const DataSet& set : listing.sets) {
    const bool is_named = set.name == name && set.owner.name == owner;
    if (is_named || (text.size() >= shortest_start && set.id.starts_with(text))) ids.insert(set.id);
  }
  if (ids.empty()) fail("you have no data called {}; bes data lists yours", in_quotes(text));
  if (ids.size() > 1)
    fail("you have several versions of {}; give the id of each that is to go: {}", in_quotes(text),
         join({ids.begin(), ids.end()}, " "));
  return *ids.begin();
}

}  // namespace

int list_data(const GlobalOptions& global) {
  const DataListing listing = RemoteService(global).data();
  if (global.json) {
    std::cout << json_text(data_listing_json(listing)) << '\n';
    return 0;
  }
  Table table({"ID", "NAME", "USER", "OWNER", "STATE", ">SIZE", ">FILES", ">LAST USED", ">NEEDED BY"});
  for (const DataSet& set : listing.sets) {
    table.add({set.id, set.name, set.account, set.owner.name, set.state, size_text(set.bytes),
               count_text(set.files), human_duration(std::max(0ms, current_time() - set.used)) + " ago",
               count_text(set.needed_by)});
  }
  table.print();
  if (listing.cache_bytes > 0U)
    say(fmt::format("the cluster also keeps {} of your earlier inputs, which bes data rm {} deletes",
                    size_text(listing.cache_bytes), cache_id));
  return 0;
}

int remove_data(const GlobalOptions& global, const Strings& ids_or_names) {
  RemoteService service(global);
  const DataListing listing = service.data();
  const std::string owner = service.who_am_i().owner;
  Json removed = Json::array();
  for (const auto& text : ids_or_names) {
    try {
      const std::string id = id_meant_by(text, listing, owner);
      if (text == cache_id && std::ranges::count(listing.sets, text, &DataSet::name) > 0)
        say("this empties the cache of inputs; for the data of that name, write ./cache");
      const MaybeCount bytes = service.remove_data(id);
      removed.push_back(data_removal_json(id, bytes));
      if (!global.json)
        std::cout << trim(fmt::format("{} removed {}", printable(text), size_text(bytes))) << '\n';
    } catch (const std::runtime_error& error) {
      say(error.what());
    }
  }
  const bool has_removed_all = removed.size() == ids_or_names.size();
  Json result{{"data", removed}};
  if (!has_removed_all) result["error"] = join(things_said(), "; ");
  if (global.json) std::cout << json_text(result) << '\n';
  return has_removed_all ? 0 : 1;
}

}  // namespace besd

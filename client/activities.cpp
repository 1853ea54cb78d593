// Listing, inspecting and cancelling activities.
#include <iostream>

#include "client/commands.h"
#include "client/output.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

// Every match, a page at a time.
FilterReply find_all(RemoteService& service, const std::string& terms) {
  const std::string page = terms + element("besd:Summaries", "") + element("besd:Limit", "20000");
  FilterReply all = service.attributes(advanced_filter(page));
  if (!service.is_besd()) fail("this service does not have the Advanced Filter");
  while (all.next_cursor) {
    FilterReply more = service.attributes(advanced_filter(page + element("besd:After", *all.next_cursor)));
    std::ranges::move(more.activities, std::back_inserter(all.activities));
    std::ranges::move(more.ids, std::back_inserter(all.ids));
    all.next_cursor = more.next_cursor;
  }
  all.matched_activities = all.activities.size();
  return all;
}

Json id_json(const std::string& id) {
  return parse_number<ActivityId>(id) ? Json::parse(id.substr(id.find_first_not_of('0'))) : Json(id);
}

// "PT1.500S".
std::optional<double> seconds_in(const UsageRecord& record, const std::string& key) {
  const auto found = record.values.find(key);
  return found != record.values.end() && found->second.size() > 3
             ? parse_number<double>(found->second.substr(2, found->second.size() - 3))
             : std::nullopt;
}

}  // namespace

int list_jobs(const GlobalOptions& global, const ListOptions& options) {
  RemoteService service(global);
  std::string terms = activity_terms(options.selection);
  if (terms.empty() && !options.count && !service.is_besd())
    return show_status(service, service.attributes(basic_filter(true, false)).ids, global.json);
  if (!options.after.empty()) terms += element("besd:After", options.after);
  const bool one_page = options.count || options.limit > 0;
  const FilterReply reply =
      one_page ? service.attributes(advanced_filter(
                     terms + element("besd:Summaries", "") +
                     element("besd:Limit", std::to_string(options.count ? 0 : options.limit))))
               : find_all(service, terms);
  if (!service.is_besd()) fail("this service does not have the Advanced Filter");
  if (options.count && !global.json) {
    say_if_old(reply.scheduler);
    std::cout << reply.matched_activities.value_or(0) << '\n';
    return 0;
  }
  print_activities(reply, reply.ids, reply.activities, global.json);
  if (reply.next_cursor && !global.json) say("there are more; continue with --after " + *reply.next_cursor);
  return 0;
}

int show_status(RemoteService& service, const Strings& ids, bool json) {
  Strings found;
  std::vector<Activity> activities;
  const bool all_found =
      for_each_answer(ids, service.statuses(ids), [&](const auto& id, const Activity& activity) {
        found.push_back(id);
        activities.push_back(activity);
      });
  if (found.empty() && !all_found) return 1;
  const FilterReply details = !found.empty() && parse_number<ActivityId>(found[0])
                                  ? find_all(service, id_terms(found))
                                  : FilterReply{};
  for (Activity& activity : activities) {
    const auto fuller = std::ranges::lower_bound(details.activities, activity.id, {}, &Activity::id);
    if (fuller != details.activities.end() && fuller->id == activity.id) activity = *fuller;
  }
  print_activities({.accepting = details.accepting,
                    .total_activities = details.total_activities,
                    .scheduler = details.scheduler},
                   found, activities, json);
  return all_found ? 0 : 1;
}

int show_status(const GlobalOptions& global, const Strings& ids) {
  RemoteService service(global);
  return show_status(service, ids, global.json);
}

int cancel_jobs(const GlobalOptions& global, Strings ids, ActivitySelection selection, bool dry_run) {
  RemoteService service(global);
  if (ids.empty()) {
    if (selection.states.empty()) selection.states = {"Pending", "Running"};
    FilterReply matches = find_all(service, activity_terms(selection));
    for (const Activity& activity : matches.activities) {
      if (!activity.has_ended()) ids.push_back(std::to_string(activity.id));
    }
  }
  if (dry_run || ids.empty()) {
    say(fmt::format("{} {} activities", dry_run ? "would cancel" : "cancelled", ids.size()));
    return ids.empty() && !global.json ? 0 : show_status(service, ids, global.json);
  }
  Json results = Json::array();
  const bool all_taken = for_each_answer(ids, service.terminate(ids), [&](const auto& id, bool gone) {
    results.push_back({{"id", id_json(id)}, {"terminated", gone}});
    if (!global.json) std::cout << id << (gone ? " cancelled\n" : " is being cancelled\n");
  });
  if (global.json) std::cout << json_text({{"activities", results}}) << '\n';
  return all_taken ? 0 : 1;
}

int show_documents(const GlobalOptions& global, const Strings& ids) {
  RemoteService service(global);
  Json results = Json::array();
  const bool all_found =
      for_each_answer(ids, service.documents(ids), [&](const auto& id, const std::string& document) {
        results.push_back({{"id", id_json(id)}, {"document", document}});
        if (!global.json) std::cout << document << '\n';
      });
  if (global.json) std::cout << json_text({{"activities", results}}) << '\n';
  return all_found ? 0 : 1;
}

int show_usage(const GlobalOptions& global, const Strings& ids, bool xml) {
  RemoteService service(global);
  Table table({">ID", "STATUS", ">WALL", ">USER CPU", ">SYSTEM CPU", ">PEAK MEMORY", ">CPUS", ">NODES"});
  Json results = Json::array();
  Strings records;
  const bool all_found = for_each_answer(ids, service.usage(ids), [&](const auto& id, UsageRecord record) {
    records.push_back(record.xml);
    Json& result = results.emplace_back(Json{{"id", id_json(id)}, {"status", record.values["Status"]}});
    Strings row{id, record.values["Status"]};
    for (const auto& [element_name, key] :
         {std::pair("WallDuration", "wallSeconds"), {"user", "userSeconds"}, {"system", "systemSeconds"}}) {
      const auto seconds = seconds_in(record, element_name);
      put(result, key, seconds);
      row.push_back(!seconds        ? ""
                    : *seconds < 60 ? fmt::format("{:.2f}s", *seconds)
                                    : human_duration(static_cast<Time>(*seconds)));
    }
    for (const auto& [element_name, key] :
         {std::pair("Memory", "peakMemoryBytes"), {"Processors", "processors"}, {"NodeCount", "nodeCount"}}) {
      const auto count = parse_number<Count>(record.values[element_name]);
      put(result, key, count);
      row.push_back(count && std::string_view(element_name) == "Memory"
                        ? human_bytes(static_cast<double>(*count))
                        : record.values[element_name]);
    }
    table.add(row);
  });
  if (xml) {
    std::cout << "<UsageRecords xmlns=\"http://schema.ogf.org/urf/2003/09/urf\">\n"
              << join(records, "\n") << "\n</UsageRecords>\n";
  } else if (global.json) {
    std::cout << json_text({{"activities", results}}) << '\n';
  } else if (!records.empty()) {
    table.print();
  }
  return all_found ? 0 : 1;
}

int show_identity(const GlobalOptions& global) {
  const Identity me = RemoteService(global).who_am_i();
  if (global.json) {
    Json result{{"owner", me.owner}, {"ownerKind", me.kind}, {"userNames", me.accounts}, {"role", me.role}};
    if (!me.accounts.empty()) result["userName"] = me.accounts.front();
    std::cout << json_text(result) << '\n';
    return 0;
  }
  Table table({"OWNER", "KIND", "RUNS AS", "ROLE"});
  table.add({me.owner, me.kind, join(me.accounts, ","), me.role});
  table.print();
  return 0;
}

}  // namespace besd

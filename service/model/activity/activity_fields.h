// The one table of an activity's fields. The store's columns, the SOAP summary, the JSON and the client's
// reading are all made from this table, which does not compile unless every member of Activity has a row.
#pragma once

#include "common/figure.h"
#include "service/model/activity/activity.h"

namespace besd {

// A field that only the store knows. `path` leads from an Activity to the member.
template <auto... path>
struct Field {
  static constexpr bool is_public = false;
  const char* column;  // Null if the store works the value out as it reads.

  template <class MaybeConstActivity>
  static constexpr auto& of(MaybeConstActivity& activity) {
    return (activity.*....*path);
  }
};

// A field that clients see too, under one name in besd:Summary and in JSON.
template <class Stored, class InSummary>
struct PublicField : Stored {
  static constexpr bool is_public = true;
  const char* name;
  InSummary in_summary;  // Gives the member of gSOAP's summary, so the schema must have the attribute.
};

template <class Stored, class InSummary>
constexpr PublicField<Stored, InSummary> shown(Stored field, const char* name, InSummary in_summary) {
  return {field, name, in_summary};
}

// clang-format off
inline constexpr std::tuple activity_fields{
    Field<&Activity::id>{"id"},
    Field<&Activity::change>{"change"},
    shown(Field<&Activity::owner>{"owner"},                       BESD_AS(owner)),
    shown(Field<&Activity::account>{"account"},                   BESD_AS(userName)),
    shown(Field<&Activity::name>{"name"},                         BESD_AS(name)),
    shown(Field<&Activity::project>{"project"},                   BESD_AS(project)),
    shown(Field<&Activity::partition>{"in_partition"},            BESD_AS(partition)),
    shown(Field<&Activity::quality_of_service>{"qos"},            BESD_AS(qos)),
    shown(Field<&Activity::parent>{"parent"},                     BESD_AS(arrayId)),
    shown(Field<&Activity::array_index>{"array_index"},           BESD_AS(arrayIndex)),
    shown(Field<&Activity::elements, &ElementCounts::all>{"elements"},                 BESD_AS(arraySize)),
    shown(Field<&Activity::elements, &ElementCounts::finished>{"elements_finished"},   BESD_AS(arrayFinished)),
    shown(Field<&Activity::elements, &ElementCounts::failed>{"elements_failed"},       BESD_AS(arrayFailed)),
    shown(Field<&Activity::elements, &ElementCounts::cancelled>{"elements_cancelled"}, BESD_AS(arrayCancelled)),
    shown(Field<&Activity::rerun_of>{"rerun_of"},                 BESD_AS(rerunOf)),
    shown(Field<&Activity::rerun_as>{"rerun_as"},                 BESD_AS(rerunAs)),
    shown(Field<&Activity::retries>{"retries"},                   BESD_AS(retries)),
    shown(Field<&Activity::retried>{"retried"},                   BESD_AS(retried)),
    shown(Field<&Activity::retry_reason>{"retry_reason"},         BESD_AS(retryReason)),
    shown(Field<&Activity::requested, &Requested::processors>{"requested_processors"}, BESD_AS(requestedProcessors)),
    shown(Field<&Activity::requested, &Requested::nodes>{"requested_nodes"},           BESD_AS(requestedNodes)),
    shown(Field<&Activity::requested, &Requested::memory_bytes>{"requested_memory"},   BESD_AS(requestedMemoryBytes)),
    shown(Field<&Activity::requested, &Requested::gpus>{"requested_gpus"},             BESD_AS(requestedGpus)),
    shown(Field<&Activity::requested, &Requested::wall_time>{"requested_wall_time"},   BESD_AS(requestedSeconds)),
    Field<&Activity::steps>{"steps"},
    shown(Field<&Activity::submitted>{"submitted"},               BESD_AS(submitted)),
    shown(Field<&Activity::state>{"state"},                       BESD_AS(state)),
    shown(Field<&Activity::phase>{"phase"},                       BESD_AS(subState)),
    shown(Field<&Activity::cancel_requested>{"cancel_requested"}, BESD_AS(cancelRequested)),
    shown(Field<&Activity::held>{"held"},                         BESD_AS(held)),
    shown(Field<&Activity::unconfirmed>{"unconfirmed"},           BESD_AS(unconfirmed)),
    shown(Field<&Activity::withdrawn>{"withdrawn"},               BESD_AS(withdrawn)),
    shown(Field<&Activity::moved_from>{"moved_from"},             BESD_AS(movedFrom)),
    shown(Field<&Activity::moved_to>{"moved_to"},                 BESD_AS(movedTo)),
    shown(Field<&Activity::copy_id>{"copy_id"},                   BESD_AS(copyId)),
    shown(Field<&Activity::successor>{"successor"},               BESD_AS(successor)),
    shown(Field<&Activity::estimated_start>{"estimated_start"},   BESD_AS(estimatedStart)),
    shown(Field<&Activity::started>{"started"},                   BESD_AS(started)),
    shown(Field<&Activity::ended>{"ended"},                       BESD_AS(ended)),
    shown(Field<&Activity::exit_code>{"exit_code"},               BESD_AS(exitCode)),
    shown(Field<&Activity::reason, &Reason::code>{"reason"},      BESD_AS(reason)),
    shown(Field<&Activity::reason, &Reason::text>{"reason_text"}, BESD_AS(reasonText)),
    shown(Field<&Activity::nodes>{"nodes"},                       BESD_AS(nodes)),
    Field<&Activity::backend>{"backend"},
    shown(Field<&Activity::local_id>{"local_id"},                 BESD_AS(localId)),
    shown(Field<&Activity::files>{"files"},                       BESD_AS(files)),
    shown(Field<&Activity::file_bytes>{"file_bytes"},             BESD_AS(fileBytes)),
    shown(Field<&Activity::expires>{nullptr},                     BESD_AS(expires)),
    shown(Field<&Activity::usage, &Usage::source>{"source"},      BESD_AS(source)),
    Field<&Activity::notifies>{"notifies"},
    Field<&Activity::why_cancelled>{"why_cancelled"},
    Field<&Activity::queued>{"queued"},
    Field<&Activity::scheduler_key>{"scheduler_key"},
    Field<&Activity::backend_note>{"backend_note"},
    Field<&Activity::measured_as>{"measured_as"},
    Field<&Activity::listed, &ListedDescription::needs>{"listed_needs"},
    Field<&Activity::listed, &ListedDescription::output>{"listed_output"},
    Field<&Activity::listed, &ListedDescription::error>{"listed_error"},
    Field<&Activity::usage, &Usage::processors>{"processors"},
    Field<&Activity::usage, &Usage::wall_time>{"wall_time"},
    Field<&Activity::usage, &Usage::user_time>{"user_time"},
    Field<&Activity::usage, &Usage::system_time>{"system_time"},
    Field<&Activity::usage, &Usage::peak_memory_bytes>{"peak_memory"},
    Field<&Activity::usage, &Usage::memory_bytes>{"memory"},
    Field<&Activity::usage, &Usage::gpus>{"gpus"},
    Field<&Activity::usage, &Usage::time_limit>{"time_limit"},
    Field<&Activity::usage, &Usage::chose_memory>{"chose_memory"},
    Field<&Activity::usage, &Usage::allocated_time>{"allocated_time"},
    Field<&Activity::usage, &Usage::peak_memory_with_cache_bytes>{"peak_memory_with_cache"},
    Field<&Activity::usage, &Usage::gpu_time>{"gpu_time"},
    Field<&Activity::usage, &Usage::peak_gpu_memory_bytes>{"peak_gpu_memory"},
    Field<&Activity::usage, &Usage::processors_measured_for>{"processors_measured_for"},
    Field<&Activity::usage, &Usage::memory_measured_for>{"memory_measured_for"},
    Field<&Activity::usage, &Usage::gpus_measured_for>{"gpus_measured_for"},
    Field<&Activity::usage, &Usage::idle_nodes>{"idle_nodes"},
    Field<&Activity::usage, &Usage::idle_gpus>{"idle_gpus"},
    Field<&Activity::usage, &Usage::waste>{"waste"},
    Field<&Activity::usage, &Usage::gpu_model>{"gpu_model"},
    Field<&Activity::usage, &Usage::node_count>{"node_count"},
    Field<&Activity::usage, &Usage::processors_per_core>{"processors_per_core"},
    Field<&Activity::usage, &Usage::usable_processors>{"usable_processors"},
    Field<&Activity::usage, &Usage::most_memory_per_processor>{"most_memory_per_processor"},
    Field<&Activity::usage, &Usage::gets_whole_nodes>{"gets_whole_nodes"},
    Field<&Activity::usage, &Usage::form, &RequestForm::processor_option>{"processor_option"},
    Field<&Activity::usage, &Usage::form, &RequestForm::memory_option>{"memory_option"},
    Field<&Activity::usage, &Usage::form, &RequestForm::gpu_option>{"gpu_option"},
    Field<&Activity::usage, &Usage::form, &RequestForm::gpu_model>{"asked_gpu_model"},
    Field<&Activity::usage, &Usage::form, &RequestForm::processors>{"asked_processors"},
    Field<&Activity::usage, &Usage::form, &RequestForm::tasks>{"asked_tasks"},
    Field<&Activity::usage, &Usage::form, &RequestForm::gpus>{"asked_gpus"},
    Field<&Activity::usage, &Usage::form, &RequestForm::memory_amount>{"asked_memory_amount"},
    Field<&Activity::usage, &Usage::form, &RequestForm::is_exclusive>{"is_exclusive"},
    Field<&Activity::usage, &Usage::form, &RequestForm::is_heterogeneous>{"is_heterogeneous"},
};
// clang-format on

// Six members are structures, and count as their own members.
static_assert(row_count(activity_fields) == member_count<Activity>() - 6 + member_count<ElementCounts>() +
                                                member_count<ListedDescription>() +
                                                member_count<Requested>() + member_count<Reason>() +
                                                member_count<Usage>() + member_count<RequestForm>(),
              "give the new member of Activity a row in activity_fields");

template <class Visit>
void for_each_public_field(Visit visit) {
  for_each_row(activity_fields, [&]<class Row>(const Row& field) {
    if constexpr (Row::is_public) visit(field);
  });
}

// What a client sees of each type of field. Unknown is absent.
inline std::optional<std::string> public_value(const std::string& text) {
  return unless_empty(clean_text(text));
}
inline std::optional<std::string> public_value(const Owner& owner) { return owner.shown(); }
inline std::optional<std::string> public_value(State state) { return name_of(state); }
inline std::optional<std::string> public_value(Phase phase) { return sub_state_of(phase); }
inline std::optional<std::string> public_value(std::optional<Time> time) {
  if (!time || *time == Time()) return std::nullopt;
  return format_time(*time);
}
inline std::optional<std::int64_t> public_value(std::optional<Duration> length) {
  if (!length) return std::nullopt;
  return *length / 1s;
}
inline std::optional<bool> public_value(bool flag) {
  if (!flag) return std::nullopt;
  return true;
}
template <std::integral Number>
std::optional<Number> public_value(std::optional<Number> number) {
  return number;
}

}  // namespace besd

#include <algorithm>

#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/formats/wire/convert.h"

namespace besd {

namespace {

std::optional<std::string> time_text(std::optional<Time> time) {
  return time ? std::optional(format_time(*time)) : std::nullopt;
}

std::string duration_text(Time time) {
  return fmt::format("PT{}.{:03}S", time / one_second, time % one_second);
}

State state_named(const std::string& name) {
  const auto state = from_name<State>(name);
  if (!state) fail("the service gave the unknown state {}", in_quotes(name));
  return *state;
}

Phase phase_of(State state, std::string_view sub_state) {
  if (sub_state == "Staging-In") return Phase::staging_in;
  if (sub_state == "Executing") return Phase::executing;
  if (sub_state == "Staging-Out") return Phase::staging_out;
  return state >= State::finished ? Phase::ended : Phase::queued;
}

// Usage Record's pattern for a host is narrower than what clusters call their nodes.
bool is_usage_host(const std::string& name) {
  return std::ranges::all_of(split(name, "."), [](std::string_view label) {
    return label.size() > 1 && label.front() != '-' && label.back() != '-' && !contains(label, "_");
  });
}

}  // namespace

WireReference* reference_to_wire(SoapContext& context, const std::string& address, const std::string& id) {
  auto* reference = context.make<WireReference>();
  reference->Address = address;
  reference->ReferenceParameters = context.make<wsa__ReferenceParametersType>();
  reference->ReferenceParameters->besd__ActivityId = unless_empty(id);
  return reference;
}

ActivityId id_in(const WireReference* reference) {
  if (reference == nullptr || reference->ReferenceParameters == nullptr) return 0;
  return parse_number<ActivityId>(trim(reference->ReferenceParameters->besd__ActivityId.value_or("")))
      .value_or(0);
}

wsa__MetadataType* summary_to_wire(SoapContext& context, const Activity& activity) {
  auto* metadata = context.make<wsa__MetadataType>();
  besd__SummaryType& summary = *(metadata->besd__Summary = context.make<besd__SummaryType>());
  summary.state = name_of(activity.state);
  summary.userName = activity.account;
  summary.owner = activity.owner.shown();
  summary.name = unless_empty(activity.name);
  summary.project = unless_empty(activity.project);
  summary.submitted = format_time(activity.submitted);
  summary.started = time_text(activity.started);
  summary.ended = time_text(activity.ended);
  summary.exitCode = activity.exit_code;
  summary.reason = unless_empty(activity.reason.code);
  summary.reasonText = unless_empty(clean_text(activity.reason.text));
  summary.subState = activity.sub_state();
  summary.nodes = unless_empty(activity.nodes);
  summary.localId = unless_empty(activity.local_id);
  return metadata;
}

Activity summary_from_wire(const WireReference& reference) {
  if (reference.Metadata == nullptr || reference.Metadata->besd__Summary == nullptr)
    return {.id = id_in(&reference)};
  const besd__SummaryType& summary = *reference.Metadata->besd__Summary;
  const State state = state_named(summary.state);
  // The wire does not give an owner's kind; any but "account" shows the name.
  return {.id = id_in(&reference),
          .owner = {summary.owner ? Owner::Kind::login : Owner::Kind::account, summary.owner.value_or("")},
          .account = summary.userName,
          .name = summary.name.value_or(""),
          .project = summary.project.value_or(""),
          .submitted = parse_time(summary.submitted).value_or(0),
          .state = state,
          .phase = phase_of(state, summary.subState.value_or("")),
          .started = parse_time(summary.started.value_or("")),
          .ended = parse_time(summary.ended.value_or("")),
          .exit_code = summary.exitCode,
          .reason = {summary.reason.value_or(""), summary.reasonText.value_or("")},
          .nodes = summary.nodes.value_or(""),
          .local_id = summary.localId.value_or("")};
}

bes__ActivityStatusType* status_to_wire(SoapContext& context, const Activity& activity) {
  auto* status = context.make<bes__ActivityStatusType>();
  status->state = name_of(activity.state);
  if (activity.phase == Phase::staging_in) status->hpcp_fs__Staging_In = "";
  if (activity.phase == Phase::executing) status->hpcp_fs__Executing = "";
  if (activity.phase == Phase::staging_out) status->hpcp_fs__Staging_Out = "";
  status->besd__ExitCode = activity.exit_code;
  if (activity.reason.code.empty()) return status;
  status->besd__Reason = context.make<besd__ReasonType>();
  status->besd__Reason->code = activity.reason.code;
  status->besd__Reason->__item = clean_text(activity.reason.text);
  return status;
}

Activity status_from_wire(const bes__ActivityStatusType& status) {
  const char* sub_state = status.hpcp_fs__Staging_In    ? "Staging-In"
                          : status.hpcp_fs__Staging_Out ? "Staging-Out"
                          : status.hpcp_fs__Executing   ? "Executing"
                                                        : "";
  Activity activity{.state = state_named(status.state), .exit_code = status.besd__ExitCode};
  activity.phase = phase_of(activity.state, sub_state);
  if (status.besd__Reason != nullptr)
    activity.reason = {status.besd__Reason->code, status.besd__Reason->__item};
  return activity;
}

ur__UsageRecordType* usage_to_wire(SoapContext& context, const Job& job, const std::string& address) {
  const Activity& activity = job.activity;
  const Usage& usage = activity.usage;
  auto* record = context.make<ur__UsageRecordType>();
  record->RecordIdentity = context.make<ur__RecordIdentityType>();
  record->JobIdentity = context.make<ur__JobIdentityType>();
  record->UserIdentity = context.make<ur__UserIdentityType>();
  record->RecordIdentity->recordId = record->JobIdentity->GlobalJobId =
      fmt::format("{}#{}", address, activity.id);
  record->RecordIdentity->createTime = format_time(activity.ended.value_or(0));
  record->JobIdentity->LocalJobId = unless_empty(activity.local_id).value_or(std::to_string(activity.id));
  record->UserIdentity->LocalUserId = activity.account;
  record->UserIdentity->GlobalUserName = activity.owner.shown();
  record->JobName = unless_empty(activity.name);
  record->Status = activity.state == State::finished ? "completed"
                   : activity.state == State::failed ? "failed"
                                                     : "aborted";
  if (usage.peak_memory_bytes.value_or(0) > 0) {
    record->Memory = context.make<ur__MemoryType>();
    std::tie(record->Memory->__item, record->Memory->storageUnit, record->Memory->metric) =
        std::tuple(usage.peak_memory_bytes.value_or(0), "B", "max");
  }
  if (usage.wall_time) record->WallDuration = duration_text(*usage.wall_time);
  for (const auto& [kind, time] :
       {std::pair("user", usage.user_time), std::pair("system", usage.system_time)}) {
    if (!time || *time < 0) continue;
    auto* duration = record->CpuDuration.emplace_back(context.make<ur__CpuDurationType>());
    duration->usageType = kind;
    duration->__item = duration_text(*time);
  }
  const Strings hosts = expand_hostlist(activity.nodes);
  if (!hosts.empty()) record->NodeCount = hosts.size();
  std::ranges::copy_if(hosts, std::back_inserter(record->Host), is_usage_host);
  if (usage.processors.value_or(0) > 0) record->Processors = usage.processors;
  record->StartTime = time_text(activity.started);
  record->EndTime = time_text(activity.ended);
  record->ProjectName =
      job.ours() || activity.project.empty() ? job.spec.projects : Strings{activity.project};
  return record;
}

}  // namespace besd

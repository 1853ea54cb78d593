// Activities and their usage, to and from gSOAP's types.
#include <algorithm>

#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/formats/wire/convert.h"
#include "service/model/activity/activity_fields.h"

namespace besd {

namespace {

std::string duration_text(Duration length) {
  return fmt::format("PT{}.{:03}S", length / 1s, (length % 1s).count());
}

// A summary's attribute is a plain value if the schema requires the attribute, and an optional value
// otherwise.
template <class T, class Value>
void write_attribute(std::optional<T>& attribute, std::optional<Value> value) {
  attribute = std::move(value);
}
void write_attribute(std::string& attribute, std::optional<std::string> value) {
  attribute = std::move(value).value_or("");
}

// Usage Record's pattern for a host is narrower than what clusters call their nodes.
bool is_usage_host(const std::string& name) {
  return std::ranges::all_of(split(name, "."), [](std::string_view label) {
    return label.size() > 1 && label.front() != '-' && label.back() != '-' && !contains(label, "_");
  });
}

void add_gpus_to_record(SoapContext& context, const Usage& usage, ur__UsageRecordType& record) {
  if (usage.gpus.value_or(0) == 0) return;
  const auto add = [&](const char* description, double value) {
    auto* resource = record.ConsumableResource.emplace_back(context.make<ur__ConsumableResourceType>());
    resource->description = description;
    resource->__item = value;
  };
  add("gpus", static_cast<double>(usage.gpus.value_or(0)));
  if (const auto utilization = gpu_utilization(usage)) add("gpuUtilization", *utilization);
  if (usage.peak_gpu_memory_bytes)
    add("peakGpuMemoryBytes", static_cast<double>(*usage.peak_gpu_memory_bytes));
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

State state_named(const std::string& name) {
  const auto state = from_name<State>(name);
  if (!state) fail("the service gave the unknown state {}", in_quotes(name));
  return *state;
}

wsa__MetadataType* summary_to_wire(SoapContext& context, const Activity& activity) {
  auto* metadata = context.make<wsa__MetadataType>();
  auto* summary = context.make<besd__SummaryType>();
  metadata->besd__Summary = summary;
  for_each_public_field([&](const auto& field) {
    write_attribute(field.in_summary(*summary), public_value(field.of(activity)));
  });
  return metadata;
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
  Activity activity{.state = state_named(status.state), .exit_code = status.besd__ExitCode};
  if (activity.has_ended()) activity.phase = Phase::ended;
  if (status.hpcp_fs__Executing) activity.phase = Phase::executing;
  if (status.hpcp_fs__Staging_Out) activity.phase = Phase::staging_out;
  if (status.hpcp_fs__Staging_In) activity.phase = Phase::staging_in;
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
  const std::string global_id = fmt::format("{}#{}", address, activity.id);
  record->RecordIdentity->recordId = global_id;
  record->JobIdentity->GlobalJobId = global_id;
  record->RecordIdentity->createTime = format_time(activity.ended.value_or(Time()));
  record->JobIdentity->LocalJobId = unless_empty(activity.local_id).value_or(std::to_string(activity.id));
  record->UserIdentity->LocalUserId = activity.account;
  record->UserIdentity->GlobalUserName = activity.owner.shown();
  record->JobName = unless_empty(activity.name);
  record->Status = usage_status(activity.state);
  if (usage.peak_memory_bytes.value_or(0) > 0) {
    record->Memory = context.make<ur__MemoryType>();
    record->Memory->__item = usage.peak_memory_bytes.value_or(0);
    record->Memory->storageUnit = "B";
    record->Memory->metric = "max";
  }
  if (usage.wall_time) record->WallDuration = duration_text(*usage.wall_time);
  for (const auto& [kind, time] :
       {std::pair("user", usage.user_time), std::pair("system", usage.system_time)}) {
    if (!time || *time < 0ms) continue;
    auto* duration = record->CpuDuration.emplace_back(context.make<ur__CpuDurationType>());
    duration->usageType = kind;
    duration->__item = duration_text(*time);
  }
  const Strings hosts = expand_hostlist(activity.nodes);
  if (!hosts.empty()) record->NodeCount = hosts.size();
  std::ranges::copy_if(hosts, std::back_inserter(record->Host), is_usage_host);
  if (usage.processors.value_or(0) > 0) record->Processors = usage.processors;
  record->StartTime = public_value(activity.started);
  record->EndTime = public_value(activity.ended);
  record->ProjectName = job.spec.projects;
  if (!job.ours() && !activity.project.empty()) record->ProjectName = {activity.project};
  add_gpus_to_record(context, usage, *record);
  return record;
}

}  // namespace besd

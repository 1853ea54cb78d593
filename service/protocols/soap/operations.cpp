#include "service/protocols/soap/operations.h"

#include "service/protocols/jobs/submission.h"
#include "service/protocols/soap/documents.h"
#include "service/protocols/soap/faults.h"
#include "service/protocols/soap/file_operations.h"
#include "service/protocols/soap/filter_reader.h"
#include "service/protocols/soap/move_operations.h"
#include "service/protocols/soap/token_operations.h"
#include "service/protocols/soap/use_operations.h"
#include "service/protocols/soap/vectors.h"

namespace besd {

namespace {

void create_activity(const SharedExchange& exchange) {
  Submission submission = read_submission(exchange->envelope.operation, exchange->endpoint.limits.options);
  const auto fill = [exchange](SoapContext& context, bes__CreateActivityResponseType& reply,
                               const Receipt& receipt) {
    reply.ActivityIdentifier = reference_to_wire(context, exchange->address, std::to_string(receipt.id));
    reply.besd__Ignored = receipt.ignored;
    if (receipt.is_repeat) reply.besd__Repeated = true;
    reply.besd__AwaitFile = receipt.files_to_come;
  };
  exchange->free_request();
  exchange->service().submit(exchange->caller, std::move(submission),
                             exchange->reply_later<bes__CreateActivityResponseType, Receipt>(fill));
}

void get_statuses(const SharedExchange& exchange) {
  const auto ids = read_ids<bes__GetActivityStatusesType>(*exchange);
  const Answers<Activity> answers = exchange->service().states(exchange->caller, ids);
  exchange->reply<bes__GetActivityStatusesResponseType>([&](SoapContext& context, auto& reply) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [&](auto& item, const Activity& activity) {
                    item.ActivityStatus = status_to_wire(context, activity);
                  });
    reply.besd__Scheduler = scheduler_to_wire(context, exchange->service().scheduler_contact());
  });
}

void get_documents(const SharedExchange& exchange) {
  const auto ids = read_ids<bes__GetActivityDocumentsType>(*exchange);
  const Answers<DocumentedActivity> answers = exchange->service().documents(exchange->caller, ids);
  exchange->reply<bes__GetActivityDocumentsResponseType>([&](SoapContext& context, auto& reply) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [](auto& item, const DocumentedActivity& found) { item.__any = job_definition_of(found); });
  });
}

void get_usage_records(const SharedExchange& exchange) {
  const auto ids = read_ids<besd__GetUsageRecordsType>(*exchange);
  const Answers<Job> answers = exchange->service().usage(exchange->caller, ids);
  exchange->reply<besd__GetUsageRecordsResponseType>([&](SoapContext& context, auto& reply) {
    write_answers(context, *exchange, ids, answers, reply.Response, [&](auto& item, const Job& job) {
      item.ur__UsageRecord = usage_to_wire(context, job, exchange->address);
    });
  });
}

void terminate_activities(const SharedExchange& exchange) {
  using WireReply = bes__TerminateActivitiesResponseType;
  const auto ids = read_ids<bes__TerminateActivitiesType>(*exchange);
  const auto fill = [exchange, ids](SoapContext& context, WireReply& reply,
                                    const Answers<Activity>& answers) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [](auto& item, const Activity& /*cancelled*/) { item.Terminated = true; });
  };
  exchange->service().terminate(exchange->caller, ids,
                                exchange->reply_later<WireReply, Answers<Activity>>(fill));
}

template <class WireRequest, class WireReply, bool held>
void set_held(const SharedExchange& exchange) {
  const auto ids = read_ids<WireRequest>(*exchange);
  const auto fill = [exchange, ids](SoapContext& context, WireReply& reply,
                                    const Answers<Activity>& answers) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [](auto& item, const Activity& activity) { item.Held = activity.held; });
  };
  exchange->service().set_held(exchange->caller, ids, held,
                               exchange->reply_later<WireReply, Answers<Activity>>(fill));
}

// gSOAP would pass over a misspelt attribute.
JobChanges read_changes(XmlElement element) {
  JobChanges changes;
  if (!element) refuse_value("Changes", "the request needs one");
  for (const auto& [name, value] : element.plain_attributes()) {
    const MaybeCount number = parse_number<Count>(trim(value));
    if (name == "name") {
      changes.name = trim(value);
    } else if (name == "partition") {
      changes.partition = trim(value);
    } else if (name == "seconds" && number) {
      changes.wall_seconds = number;
    } else if (name == "memoryBytes" && number) {
      changes.memory_per_node = number;
    } else {
      refuse_value("Changes",
                   "it takes a name, a partition, and whole numbers as seconds and memoryBytes; not " +
                       in_quotes(name + "=" + value));
    }
  }
  return changes;
}

void update_activities(const SharedExchange& exchange) {
  using WireReply = besd__UpdateActivitiesResponseType;
  const JobChanges changes = read_changes(exchange->envelope.operation.child("Changes"));
  const auto ids =
      ids_in(*exchange, exchange->read<besd__UpdateActivitiesType>().ActivityIdentifier, "Changes");
  const auto fill = [exchange, ids](SoapContext& context, WireReply& reply,
                                    const Answers<Activity>& answers) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [](auto& item, const Activity& /*updated*/) { item.Updated = true; });
  };
  exchange->service().update(exchange->caller, ids, update_of(changes, exchange->endpoint.limits.options),
                             exchange->reply_later<WireReply, Answers<Activity>>(fill));
}

void remove_files(const SharedExchange& exchange) {
  using WireReply = besd__RemoveActivityFilesResponseType;
  const auto& request = exchange->read<besd__RemoveActivityFilesType>();
  const auto ids = ids_in(*exchange, request.ActivityIdentifier, "DryRun");
  const XmlElement option = exchange->envelope.operation.child("DryRun");
  const auto is_dry_run = option ? parse_boolean(option.trimmed_text()) : false;
  if (!is_dry_run) refuse_value("DryRun", "it must be true or false");
  const auto fill = [exchange, ids](SoapContext& context, WireReply& reply, const Answers<Count>& answers) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [](auto& item, Count bytes) { item.FileBytes = bytes; });
  };
  exchange->service().remove_files(exchange->caller, ids, *is_dry_run,
                                   exchange->reply_later<WireReply, Answers<Count>>(fill));
}

void get_attributes(const SharedExchange& exchange) {
  using WireReply = bes__GetFactoryAttributesDocumentResponseType;
  using SharedAnswer = std::shared_ptr<const FilterAnswer>;
  Filter filter = read_filters(exchange->envelope.operation, exchange->endpoint.limits.filter_terms);
  const auto fill = [exchange](SoapContext& context, WireReply& reply, const SharedAnswer& answer) {
    exchange->lists = answer;
    WireAttributes* document = attributes_to_wire(context, *answer);
    document->CommonName = "besd";
    document->LongDescription = "besd " BESD_VERSION;
    document->NamingProfile = {"http://schemas.ggf.org/bes/2006/08/bes/naming/BasicWSAddressing"};
    for (const std::string_view extension : {ns::basic_filter_extension, ns::filter, ns::own, ns::staging})
      document->BESExtension.emplace_back(extension);
    document->LocalResourceManagerType = "urn:besd:manager:" + exchange->service().backend_name();
    reply.FactoryResourceAttributesDocument = document;
  };
  exchange->free_request();
  exchange->service().list(exchange->caller, std::move(filter),
                           exchange->reply_later<WireReply, SharedAnswer>(fill));
}

template <class WireReply, bool accepting>
void set_accepting(const SharedExchange& exchange) {
  const auto leave_empty = [](SoapContext& /*context*/, WireReply& /*reply*/, Done /*done*/) {};
  exchange->service().set_accepting(exchange->caller, accepting,
                                    exchange->reply_later<WireReply, Done>(leave_empty));
}

void who_am_i(const SharedExchange& exchange) {
  const Caller& caller = exchange->caller;
  exchange->reply<besd__WhoAmIResponseType>([&](SoapContext& /*context*/, auto& reply) {
    reply.Owner = caller.owner.name;
    reply.OwnerKind = name_of(caller.owner.kind);
    reply.UserName = caller.accounts;
    reply.Role = name_of(caller.role);
  });
}

// clang-format off
constexpr auto operations = std::to_array<Operation>({
    {ns::factory, "CreateActivity", Action::submit, Operation::light, create_activity},
    {ns::factory, "GetActivityStatuses", Action::read_state, Operation::reads_store, get_statuses},
    {ns::factory, "GetActivityDocuments", Action::read_contents, Operation::heavy, get_documents},
    {ns::factory, "TerminateActivities", Action::terminate, Operation::light, terminate_activities},
    {ns::factory, "GetFactoryAttributesDocument", Action::list, Operation::heavy, get_attributes},
    {ns::management, "StopAcceptingNewActivities", Action::manage, Operation::light,
     set_accepting<bes_mgmt__StopAcceptingNewActivitiesResponseType, false>},
    {ns::management, "StartAcceptingNewActivities", Action::manage, Operation::light,
     set_accepting<bes_mgmt__StartAcceptingNewActivitiesResponseType, true>},
    {ns::own, "WhoAmI", Action::identify, Operation::light, who_am_i},
    {ns::own, "ReadActivityFile", Action::read_contents, Operation::light, read_job_file},
    {ns::own, "ReadActivityFiles", Action::read_contents, Operation::light, read_whole_files},
    {ns::own, "FollowActivityOutput", Action::read_contents, Operation::light, follow_output},
    {ns::own, "WriteActivityFile", Action::upload, Operation::light, write_job_file},
    {ns::own, "GetUsageRecords", Action::read_contents, Operation::heavy, get_usage_records},
    {ns::own, "GetActivityUse", Action::read_contents, Operation::heavy, get_activity_use},
    {ns::own, "GetUseReport", Action::list, Operation::heavy, get_use_report},
    {ns::own, "ListNotices", Action::read_notices, Operation::heavy, list_notices},
    {ns::own, "HoldActivities", Action::hold, Operation::light,
     set_held<besd__HoldActivitiesType, besd__HoldActivitiesResponseType, true>},
    {ns::own, "ReleaseActivities", Action::hold, Operation::light,
     set_held<besd__ReleaseActivitiesType, besd__ReleaseActivitiesResponseType, false>},
    {ns::own, "UpdateActivities", Action::update, Operation::light, update_activities},
    {ns::own, "RemoveActivityFiles", Action::remove_files, Operation::light, remove_files},
    {ns::own, "PreviewActivity", Action::submit, Operation::light, preview_activity},
    {ns::own, "WithdrawActivities", Action::terminate, Operation::light, withdraw_activities},
    {ns::own, "ConfirmActivities", Action::upload, Operation::light, confirm_activities},
    {ns::own, "ExportActivities", Action::read_contents, Operation::heavy, export_activities},
    {ns::own, "ListData", Action::read_contents, Operation::heavy, list_data},
    {ns::own, "RemoveData", Action::remove_files, Operation::light, remove_data},
    {ns::own, "CreateToken", Action::make_token, Operation::light, create_token},
    {ns::own, "ListTokens", Action::list_tokens, Operation::heavy, list_tokens},
    {ns::own, "RevokeToken", Action::revoke_token, Operation::light, revoke_token},
    {ns::own, "ListSignIns", Action::list_tokens, Operation::heavy, list_sign_ins},
    {ns::own, "RevokeSignIn", Action::revoke_token, Operation::light, revoke_sign_in},
    {ns::own, "CreatePageLink", Action::make_page_link, Operation::light, create_page_link},
});
// clang-format on

}  // namespace

const Operation* find_operation(XmlElement element) {
  for (const Operation& operation : operations) {
    if (element.is(operation.space, operation.name)) return &operation;
  }
  return nullptr;
}

}  // namespace besd

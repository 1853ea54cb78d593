#include "service/protocols/soap/move_operations.h"

#include "service/formats/jsdl/job_writing.h"
#include "service/protocols/soap/documents.h"
#include "service/protocols/soap/vectors.h"

namespace besd {

namespace {

// gSOAP would pass over a misspelt attribute, so both of these read the XML.
Withdrawal read_withdrawal(XmlElement element) {
  Withdrawal withdrawal;
  if (!element) return withdrawal;
  for (const auto& [name, value] : element.plain_attributes()) {
    const std::optional<bool> flag = parse_boolean(trim(value));
    if (name == "movedTo") {
      withdrawal.moved_to = trim(value);
    } else if (name == "successor") {
      withdrawal.successor = trim(value);
    } else if (name == "onlyIfUnconfirmed" && flag) {
      withdrawal.only_if_unconfirmed = *flag;
    } else {
      refuse_value("Withdrawal", "it takes movedTo, successor, and true or false as onlyIfUnconfirmed; not " +
                                     in_quotes(name + "=" + value));
    }
  }
  return withdrawal;
}

SiteNames read_site_names(XmlElement element) {
  SiteNames names;
  if (!element) return names;
  for (const auto& [name, value] : element.plain_attributes()) {
    const auto member = site_name_called(name);
    if (member == nullptr)
      refuse_value("SiteNames", "it takes partition, project and qos; not " + in_quotes(name));
    names.*member = trim(value);
  }
  return names;
}

}  // namespace

void preview_activity(const SharedExchange& exchange) {
  Submission submission = read_preview(exchange->envelope.operation, exchange->endpoint.limits.options);
  const auto fill = [](SoapContext& context, besd__PreviewActivityResponseType& reply,
                       const Preview& preview) { preview_to_wire(context, preview, reply); };
  exchange->free_request();
  exchange->service().preview(exchange->caller, std::move(submission),
                              exchange->reply_later<besd__PreviewActivityResponseType, Preview>(fill));
}

void withdraw_activities(const SharedExchange& exchange) {
  using WireReply = besd__WithdrawActivitiesResponseType;
  Withdrawal withdrawal = read_withdrawal(exchange->envelope.operation.child("Withdrawal"));
  const auto ids =
      ids_in(*exchange, exchange->read<besd__WithdrawActivitiesType>().ActivityIdentifier, "Withdrawal");
  const auto fill = [exchange, ids](SoapContext& context, WireReply& reply,
                                    const Answers<Activity>& answers) {
    write_answers(context, *exchange, ids, answers, reply.Response, [](auto& item, const Activity& activity) {
      item.Withdrawn = activity.withdrawn;
      item.MovedTo = unless_empty(activity.moved_to);
      item.Successor = unless_empty(activity.successor);
    });
  };
  exchange->service().withdraw(exchange->caller, ids, std::move(withdrawal),
                               exchange->reply_later<WireReply, Answers<Activity>>(fill));
}

void confirm_activities(const SharedExchange& exchange) {
  using WireReply = besd__ConfirmActivitiesResponseType;
  const auto ids = read_ids<besd__ConfirmActivitiesType>(*exchange);
  const auto fill = [exchange, ids](SoapContext& context, WireReply& reply,
                                    const Answers<Activity>& answers) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [](auto& item, const Activity& activity) { item.Confirmed = !activity.unconfirmed; });
  };
  exchange->service().confirm(exchange->caller, ids,
                              exchange->reply_later<WireReply, Answers<Activity>>(fill));
}

void export_activities(const SharedExchange& exchange) {
  constexpr size_t most_exported = 16;
  const SiteNames names = read_site_names(exchange->envelope.operation.child("SiteNames"));
  const auto ids =
      ids_in(*exchange, exchange->read<besd__ExportActivitiesType>().ActivityIdentifier, "SiteNames");
  if (ids.size() > most_exported)
    refuse_value("ActivityIdentifier",
                 fmt::format("one request may export at most {} activities", most_exported));
  Answers<ExportedJob> answers;
  for (const ActivityId id : ids)
    answers.push_back(answer_of(
        [&] { return for_another_site(exchange->service().export_job(exchange->caller, id), names); }));
  exchange->reply<besd__ExportActivitiesResponseType>([&](SoapContext& context, auto& reply) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [&](auto& item, const ExportedJob& job) { item.Job = exported_to_wire(context, job); });
  });
}

}  // namespace besd

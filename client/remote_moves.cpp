// The part of RemoteService that asks what would become of a job, and moves a job between services.
#include "client/soap_calls.h"
#include "service/formats/xml/writing.h"

namespace besd {

Preview RemoteService::preview(const std::string& job, const PreviewOptions& options) {
  context_->reset();
  std::string document = job;
  for (const auto& digest : options.contents) document += element("besd:Content", digest);
  document += if_given("besd:SubmitKey", options.key);
  if (options.asks_scheduler) document += element("besd:AskScheduler", "true");
  besd__PreviewActivityType request;
  request.__any = wrap("bes:ActivityDocument", document);
  besd__PreviewActivityResponseType reply;
  call(soap_call___bes__PreviewActivity, own_action("PreviewActivity"), request, reply);
  is_besd_ = true;
  return preview_from_wire(reply);
}

std::vector<Item<Withdrawal>> RemoteService::withdraw(const Strings& ids, const Withdrawal& withdrawal) {
  besd__WithdrawalType wanted;
  wanted.movedTo = unless_empty(withdrawal.moved_to);
  wanted.successor = unless_empty(withdrawal.successor);
  wanted.onlyIfUnconfirmed = withdrawal.only_if_unconfirmed;
  besd__WithdrawActivitiesType blank;
  blank.Withdrawal = &wanted;
  const auto read = [](auto& /*reply*/, auto& item, auto /*raw*/) -> std::optional<Withdrawal> {
    if (!item.Withdrawn.value_or(false)) return std::nullopt;
    return Withdrawal{item.MovedTo.value_or(""), item.Successor.value_or("")};
  };
  return call_for_each<Withdrawal, besd__WithdrawActivitiesType, besd__WithdrawActivitiesResponseType>(
      soap_call___bes__WithdrawActivities, own_action("WithdrawActivities"), ids, read, blank);
}

std::vector<Item<bool>> RemoteService::confirm(const Strings& ids) {
  return call_for_each<bool, besd__ConfirmActivitiesType, besd__ConfirmActivitiesResponseType>(
      soap_call___bes__ConfirmActivities, own_action("ConfirmActivities"), ids,
      [](auto& /*reply*/, auto& item, auto /*raw*/) { return item.Confirmed; });
}

Item<ExportedJob> RemoteService::export_job(const std::string& id) {
  besd__SiteNamesType names;
  names.partition = unless_empty(settings_.partition);
  names.project = unless_empty(settings_.project);
  names.qos = unless_empty(settings_.qos);
  besd__ExportActivitiesType blank;
  blank.SiteNames = &names;
  const auto read = [](auto& /*reply*/, auto& item, auto /*raw*/) -> std::optional<ExportedJob> {
    if (item.Job == nullptr) return std::nullopt;
    return exported_from_wire(*item.Job);
  };
  return call_for_each<ExportedJob, besd__ExportActivitiesType, besd__ExportActivitiesResponseType>(
             soap_call___bes__ExportActivities, own_action("ExportActivities"), {id}, read, blank)
      .at(0);
}

}  // namespace besd

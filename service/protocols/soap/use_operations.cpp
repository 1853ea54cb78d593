#include "service/protocols/soap/use_operations.h"

#include "service/protocols/soap/filter_reader.h"
#include "service/protocols/soap/vectors.h"

namespace besd {

namespace {

ReportQuestion read_report_question(XmlElement request, size_t most_terms) {
  auto texts = texts_in(request, {"By", "Since", "Until", "Per", "Zone", "AdvancedFilter"});
  Filter filter;
  if (const XmlElement advanced = request.child("AdvancedFilter"))
    read_advanced_filter(advanced, most_terms, filter);
  return ReportQuestion::parse({texts["By"], texts["Per"], texts["Zone"], texts["Since"], texts["Until"]},
                               std::move(filter));
}

}  // namespace

void get_activity_use(const SharedExchange& exchange) {
  const auto ids = read_ids<besd__GetActivityUseType>(*exchange);
  const Answers<JobUse> answers = exchange->service().job_use(exchange->caller, ids);
  exchange->reply<besd__GetActivityUseResponseType>([&](SoapContext& context, auto& reply) {
    write_answers(context, *exchange, ids, answers, reply.Response,
                  [&](auto& item, const JobUse& use) { item.Use = job_use_to_wire(context, use); });
  });
}

void get_use_report(const SharedExchange& exchange) {
  ReportQuestion question =
      read_report_question(exchange->envelope.operation, exchange->endpoint.limits.filter_terms);
  const UseReport report = exchange->service().use_report(exchange->caller, std::move(question));
  exchange->reply<besd__GetUseReportResponseType>(
      [&](SoapContext& context, auto& reply) { report_to_wire(context, report, reply); });
}

void list_notices(const SharedExchange& exchange) {
  auto texts = texts_in(exchange->envelope.operation, {"Digest"});
  const auto with_digest = texts.contains("Digest") ? parse_boolean(trim(texts["Digest"])) : false;
  if (!with_digest) refuse_value("Digest", "it must be true or false");
  const std::vector<NoticeMessage> messages = exchange->service().due_notices(exchange->caller, *with_digest);
  exchange->reply<besd__ListNoticesResponseType>([&](SoapContext& context, auto& reply) {
    for (const NoticeMessage& message : messages) {
      besd__NoticeType* item = reply.Notice.emplace_back(context.make<besd__NoticeType>());
      item->event = name_of(message.event);
      item->user = clean_text(message.user);
      item->Subject = message.subject;
      item->Text = message.text;
      item->Activity.assign(message.activities.begin(), message.activities.end());
      if (message.is_over_limit) item->overLimit = true;
    }
  });
}

}  // namespace besd

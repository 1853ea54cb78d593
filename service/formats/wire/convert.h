// Between our plain structures and the generated types, in both directions.
#pragma once

#include "service/formats/wire/context.h"
#include "service/model/activity/access_token.h"
#include "service/model/activity/data_set.h"
#include "service/model/activity/moves.h"
#include "service/model/filter/attributes.h"
#include "service/model/use/report.h"
#include "service/model/use/use_view.h"

namespace besd {

using WireNode = bes__BasicResourceAttributesDocumentType;
using WireAttributes = bes__FactoryResourceAttributesDocumentType;
using WireReference = wsa__EndpointReferenceType;

WireNode* node_to_wire(SoapContext& context, const NodeView& node);
NodeView node_from_wire(const WireNode& node);

WireAttributes* attributes_to_wire(SoapContext& context, const Attributes& attributes);
Attributes attributes_from_wire(const WireAttributes& document);
besd__SchedulerType* scheduler_to_wire(SoapContext& context, const std::optional<SchedulerContact>& contact);
std::optional<SchedulerContact> scheduler_from_wire(const besd__SchedulerType* scheduler);

besd__VerdictType* verdict_to_wire(SoapContext& context, const std::optional<Verdict>& verdict);
std::optional<Verdict> verdict_from_wire(const besd__VerdictType* wire);

void preview_to_wire(SoapContext& context, const Preview& preview, besd__PreviewActivityResponseType& reply);
Preview preview_from_wire(const besd__PreviewActivityResponseType& reply);
besd__ExportedJobType* exported_to_wire(SoapContext& context, const ExportedJob& job);
ExportedJob exported_from_wire(const besd__ExportedJobType& wire);

WireReference* reference_to_wire(SoapContext& context, const std::string& address, const std::string& id);
// 0 if the reference holds no id of ours.
ActivityId id_in(const WireReference* reference);

// Throws if no state has the name.
State state_named(const std::string& name);
wsa__MetadataType* summary_to_wire(SoapContext& context, const Activity& activity);
bes__ActivityStatusType* status_to_wire(SoapContext& context, const Activity& activity);
Activity status_from_wire(const bes__ActivityStatusType& status);

ur__UsageRecordType* usage_to_wire(SoapContext& context, const Job& job, const std::string& address);
besd__JobUseType* job_use_to_wire(SoapContext& context, const JobUse& use);
JobUse job_use_from_wire(const besd__JobUseType& wire, ActivityId id);
besd__WasteType* waste_to_wire(SoapContext& context, const JobWaste& waste);
void report_to_wire(SoapContext& context, const UseReport& report, besd__GetUseReportResponseType& wire);
UseReport report_from_wire(const besd__GetUseReportResponseType& wire);

void data_to_wire(SoapContext& context, const DataListing& listing, besd__ListDataResponseType& reply);
DataListing data_from_wire(const besd__ListDataResponseType& reply);

besd__TokenType* token_to_wire(SoapContext& context, const AccessToken& token);
AccessToken token_from_wire(const besd__TokenType* wire);

}  // namespace besd

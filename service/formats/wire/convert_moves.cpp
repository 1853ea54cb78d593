// Previews, and jobs on their way to another service.
#include "service/formats/wire/convert.h"

namespace besd {

void preview_to_wire(SoapContext& context, const Preview& preview, besd__PreviewActivityResponseType& reply) {
  reply.Verdict = verdict_to_wire(context, preview.verdict);
  reply.Scheduler = scheduler_to_wire(context, preview.scheduler);
  reply.Content = preview.stored_contents;
  reply.StoredData = preview.stored_data;
  reply.load = preview.load;
  reply.whyNever = unless_empty(clean_text(preview.why_never));
  reply.waitsFor = unless_empty(join(preview.waits_for, " "));
  if (preview.is_array) reply.isArray = true;
}

Preview preview_from_wire(const besd__PreviewActivityResponseType& reply) {
  return {verdict_from_wire(reply.Verdict),
          reply.load,
          scheduler_from_wire(reply.Scheduler),
          reply.Content,
          reply.StoredData,
          reply.whyNever.value_or("")};
}

besd__ExportedJobType* exported_to_wire(SoapContext& context, const ExportedJob& job) {
  auto* wire = context.make<besd__ExportedJobType>();
  wire->Jsdl = job.jsdl;
  wire->OwnName = job.own_names;
  wire->DataId = job.data;
  wire->submitKey = unless_empty(clean_text(job.key));
  wire->inputDigest = unless_empty(clean_text(job.input_digest));
  wire->hasStdin = job.has_standard_input;
  wire->takesVariables = job.takes_variables;
  wire->wasUpdated = job.was_updated;
  return wire;
}

ExportedJob exported_from_wire(const besd__ExportedJobType& wire) {
  return {wire.Jsdl,
          wire.submitKey.value_or(""),
          wire.inputDigest.value_or(""),
          wire.OwnName,
          wire.DataId,
          wire.hasStdin,
          wire.takesVariables,
          wire.wasUpdated};
}

}  // namespace besd

// Operations on several activities. Clients match answers by position, so each reference gets exactly one
// answer.
#pragma once

#include "service/protocols/soap/faults.h"

namespace besd {

// 0 if the endpoint reference is not one of ours.
ActivityId id_in(const Exchange& exchange, XmlElement reference);
// The ids, in order. 0 stands for a reference that is not ours. If the operation has an option, only that
// option may follow the references, so that a misspelt option is never passed over.
std::vector<ActivityId> ids_in(const Exchange& exchange, const std::vector<WireReference*>& references,
                               std::string_view option = "");
// Each reference, in the form that the answer repeats.
std::vector<WireReference*> echo_references(SoapContext& context, const Exchange& exchange,
                                            const std::vector<ActivityId>& ids);

template <class WireRequest>
std::vector<ActivityId> read_ids(const Exchange& exchange) {
  return ids_in(exchange, exchange.read<WireRequest>().ActivityIdentifier);
}

// Gives each item its own fault, or has `fill` answer the item.
template <class T, class Item, class Fill>
void write_answers(SoapContext& context, const Exchange& exchange, const std::vector<ActivityId>& ids,
                   const Answers<T>& answers, std::vector<Item*>& items, Fill fill) {
  const std::vector<WireReference*> references = echo_references(context, exchange, ids);
  for (size_t i = 0; i < answers.size(); ++i) {
    Item* item = items.emplace_back(context.make<Item>());
    item->ActivityIdentifier = references.at(i);
    if (answers[i]) {
      fill(*item, *answers[i]);
    } else {
      item->Fault = make_fault(context, answers[i].error());
    }
  }
}

}  // namespace besd

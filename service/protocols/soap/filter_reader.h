// A filter from XML, by the table of terms.
#pragma once

#include "service/formats/xml/document.h"
#include "service/model/filter/filter.h"

namespace besd {

// Reads the filters inside a GetFactoryAttributesDocument. Whatever is unknown or malformed is
// refused by name: a filter is never silently dropped.
Filter read_filters(XmlElement request, size_t most_terms);
void read_advanced_filter(XmlElement advanced, size_t most_terms, Filter& filter);

}  // namespace besd
